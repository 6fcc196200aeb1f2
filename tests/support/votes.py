"""Small seeded sets of votes."""

import numpy as np
from datasets import Dataset

from hf_clsp.core.votes import Votes

CLASSES = ["cat", "dog", "bird", "fish"]


class Crowd:
    """True labels in four classes, and voters and features for them."""

    def __init__(self, rows=600, seed=0):
        self.rng = np.random.default_rng(seed)
        self.truth = self.rng.integers(4, size=rows)

    def voter(self, accuracy):
        wrong = (self.truth + self.rng.integers(1, 4, len(self.truth))) % 4
        return np.where(self.rng.random(len(self.truth)) < accuracy, self.truth, wrong)

    def features(self, separation):
        return (separation * np.eye(8)[self.truth] + self.rng.normal(size=(len(self.truth), 8))).astype(np.float32)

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


def scores_from(matrix):
    rows, labels = np.indices(matrix.shape).reshape(2, -1)
    return Votes(rows, 0 * rows, labels, matrix.ravel().astype(np.float32), ("model",), *matrix.shape)
