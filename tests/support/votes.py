"""Small seeded sets of votes."""

import numpy as np
from datasets import Dataset

from hf_clsp.core.votes import Votes
from hf_clsp.resolving.majority import majority_credit, most_voted

CLASSES = ["cat", "dog", "bird", "fish"]


class Crowd:
    """True labels, and voters and features for them."""

    def __init__(self, rows=600, seed=0, classes=4, shares=None):
        self.rng, self.classes = np.random.default_rng(seed), classes
        self.truth = self.rng.choice(classes, rows, p=None if shares is None else np.divide(shares, np.sum(shares)))

    def voter(self, accuracy):
        wrong = (self.truth + self.rng.integers(1, self.classes, len(self.truth))) % self.classes
        return np.where(self.rng.random(len(self.truth)) < accuracy, self.truth, wrong)

    def votes(self, voters):
        return votes_from(list(voters), self.classes)

    def features(self, separation, looks=None):
        centres = np.eye(max(8, self.classes))[self.truth if looks is None else looks]
        return (separation * centres + self.rng.normal(size=centres.shape)).astype(np.float32)

    def majority(self, votes):
        return majority_credit(most_voted(votes), self.truth).mean()

    def accuracy(self, labels):
        return np.mean(np.asarray(labels) == self.truth)

    def dataset(self, voters, separation=None):
        """A column for each voter, as a spreadsheet has it."""
        names = np.array([*CLASSES, None])
        columns = {f"annotator_{number}": names[said].tolist() for number, said in enumerate(voters)}
        features = {} if separation is None else {"embedding": self.features(separation).tolist()}
        return Dataset.from_dict(columns | features | {"label": names[self.truth].tolist()})


def votes_from(voters, num_classes=4):
    """Each voter is a label for each row, with -1 for no vote."""
    table = np.column_stack(voters)
    rows, who = np.nonzero(table >= 0)
    names, scores = tuple(map(str, range(len(voters)))), np.full(len(rows), np.nan, np.float32)
    return Votes(rows, who, table[rows, who], scores, names, len(table), num_classes)


def scores_from(*matrices):
    """Rows × classes scores of each model."""
    scores = np.stack(matrices, axis=1).astype(np.float32)
    names = tuple(f"model {number}" for number in range(len(matrices)))
    return Votes(*np.indices(scores.shape).reshape(3, -1), scores.ravel(), names, *matrices[0].shape)
