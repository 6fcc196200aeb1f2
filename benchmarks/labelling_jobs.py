"""Seeded, made-up labelling jobs: many kinds of voters, of handing out rows, and of features."""

from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from hf_clsp.core.votes import NO_VOTER, Votes

# A voter's rows, the label that it gave each, and its scores or None.
Column = tuple[np.ndarray, np.ndarray, np.ndarray | None]
_WIDTH = 32


@dataclass(frozen=True, eq=False)
class Job:
    description: str
    votes: Votes
    truth: np.ndarray
    vectors: np.ndarray | None


def votes_of_columns(columns: list[Column], num_rows: int, num_classes: int, nameless: int = 0) -> Votes:
    """The last `nameless` columns lose their voters' names."""
    named = len(columns) - nameless
    rows, labels = (np.concatenate([column[part] for column in columns]) for part in (0, 1))
    voters = np.repeat([*range(named), *[NO_VOTER] * nameless], [len(column[0]) for column in columns])
    scores = np.concatenate([np.full(len(own), np.nan) if given is None else given for own, _, given in columns])
    names = tuple(f"voter {number}" for number in range(named))
    votes = Votes(rows, voters, labels, scores.astype(np.float32), names, num_rows, num_classes)
    return votes.keep(np.argsort(rows, kind="stable"))


class _World:
    """The true labels, and what makes voters err together: hard rows, and classes that look alike."""

    def __init__(self, rng: np.random.Generator) -> None:
        self.rng, self.classes = rng, int(rng.choice([2, 2, 3, 4, 5, 8, 10, 20, 50, 200]))
        self.rows = max(int(rng.choice([100, 300, 1000, 3000])), 8 * self.classes)
        self.imbalance = int(rng.choice([1, 1, 3, 10, 50]))
        sizes = rng.permutation(float(self.imbalance) ** -np.linspace(0, 1, self.classes))
        self.shares = sizes / sizes.sum()
        self.truth = rng.choice(self.classes, self.rows, p=self.shares)
        self.every = np.arange(self.rows)
        self.difficulty = rng.choice([0, 0, 1.5]) * rng.normal(size=self.rows)
        self.look_alike, self.confusion = self.other_than(np.arange(self.classes)), rng.choice([0, 0.3, 0.6])

    def other_than(self, labels: np.ndarray) -> np.ndarray:
        return (labels + self.rng.integers(1, self.classes, len(labels))) % self.classes

    def answers(self, rows: np.ndarray, skill: float, favourite: int | None = None) -> np.ndarray:
        """The voter knows the answer with a chance of about `skill`, and otherwise guesses."""
        rng, truth = self.rng, self.truth[rows]
        guesses = rng.integers(self.classes, size=len(rows))
        if self.classes > 2:
            guesses = np.where(rng.random(len(rows)) < self.confusion * skill, self.look_alike[truth], guesses)
        if favourite is not None:
            guesses = np.where(rng.random(len(rows)) < 0.7, favourite, guesses)
        knows = rng.random(len(rows)) < skill / (skill + (1 - skill) * np.exp(self.difficulty[rows]))
        return np.where(knows, truth, guesses)

    def crowd(self) -> tuple[str, list[Column]]:
        rng, per_row = self.rng, int(self.rng.choice([1, 2, 3, 3, 5, 9]))
        workers = max(int(rng.choice([5, 20, 100, 500])), per_row)
        handing = rng.choice(["at random", "unevenly", "in sorted batches", "to teams"])
        chances = np.ones((self.rows, workers)) * (rng.pareto(1.2, workers) + 0.1 if handing == "unevenly" else 1)
        if handing in ("in sorted batches", "to teams"):
            groups = max(workers // per_row if handing == "in sorted batches" else min(4, workers // per_row), 1)
            place = np.argsort(np.argsort(self.truth, kind="stable")) / self.rows
            group = (groups * (place if handing == "in sorted batches" else self.truth / self.classes)).astype(int)
            chances = np.where(group[:, None] == np.arange(workers) % groups, 1, 1e-9)
        takers = np.argsort(rng.exponential(size=chances.shape) / chances, axis=1)[:, :per_row]
        low, spam = rng.choice([0.3, 0.5, 0.8]), rng.choice([0, 0, 0.15, 0.3])
        columns: list[Column] = []
        for worker in range(workers):
            rows, skill = np.flatnonzero((takers == worker).any(axis=1)), rng.uniform(low, min(low + 0.45, 0.99))
            favourite = int(rng.integers(self.classes)) if rng.random() < 0.3 else None
            columns.append((rows, self.answers(rows, 0 if rng.random() < spam else skill, favourite), None))
        return f"{workers} workers, {per_row} a row, handed out {handing}, {spam:.0%} spammers", columns

    def panel(self) -> tuple[str, list[Column]]:
        """Models that each have favourite and confused classes, and share some mistakes."""
        rng, size, sharing = self.rng, int(self.rng.choice([2, 3, 5, 8, 15])), self.rng.choice([0, 0.2, 0.4])
        common, columns = self.answers(self.every, 0.6), list[Column]()
        for _ in range(size):
            said = self.answers(self.every, rng.uniform(0.25, 0.95), int(rng.integers(self.classes)))
            is_confused = (rng.random(self.classes) < 0.15)[self.truth] & (rng.random(self.rows) < 0.5)
            said = np.where(is_confused, self.look_alike[self.truth], said)
            columns.append((self.every, np.where(rng.random(self.rows) < sharing, common, said), None))
        return f"{size} models that share {sharing:.0%} of their answers", columns

    def rules(self) -> tuple[str, list[Column]]:
        rng, each, wide = self.rng, int(self.rng.choice([1, 3, 8])), self.rng.choice(["no", "no", "vague", "default"])
        low, columns = rng.choice([0.6, 0.9]), list[Column]()

        def rule(label: int, fires: np.ndarray) -> Column:
            return np.flatnonzero(fires), np.full(fires.sum(), label), None

        largest = int(self.shares.argmax())
        for label in np.repeat(np.arange(self.classes), each).tolist():
            recall, precision, share = rng.uniform(0.2, 0.9) / each**0.7, rng.uniform(low, 0.99), self.shares[label]
            misfiring = min(recall * share * (1 - precision) / precision / (1 - share), recall / 2)
            if wide != "default" or label != largest:
                columns.append(rule(label, rng.random(self.rows) < np.where(self.truth == label, recall, misfiring)))
        if wide != "no":
            label, misfiring = (largest, 0.3) if wide == "default" else (int(rng.integers(self.classes)), 0.6)
            columns.append(rule(label, rng.random(self.rows) < np.where(self.truth == label, 0.9, misfiring)))
        return f"{each} rules a class, {wide} wide rule", columns

    def scores(self, vectors: np.ndarray | None) -> tuple[str, list[Column]]:
        """A model's errors may follow the features, as they do where both have seen the same input."""
        rng, size, kind = self.rng, int(self.rng.choice([1, 1, 2, 3, 5])), self.rng.choice(["calibrated", "too sure"])
        shape, sharing, columns = (self.rows, self.classes), rng.choice([0, 0.5]), list[Column]()
        common = rng.normal(size=shape)
        if vectors is not None:
            common = (vectors - vectors.mean(axis=0)) @ rng.normal(size=(_WIDTH, self.classes))
        for _ in range(size):
            lead = rng.uniform(0.5, 2.5) + np.log(self.classes) / 2
            noise = np.sqrt(sharing) * common / common.std() + np.sqrt(1 - sharing) * rng.normal(size=shape)
            logits = lead * (lead * np.eye(self.classes)[self.truth] + noise) + np.log(self.shares)
            if kind == "too sure":
                logits = 3 * (logits + lead * rng.normal(scale=0.5, size=self.classes))
            best = np.argsort(-logits, axis=1)[:, :5]
            given = np.take_along_axis(softmax(logits, axis=1), best, axis=1)
            columns.append((np.repeat(self.every, best.shape[1]), best.ravel(), given.ravel()))
        return f"scores of {size} models, {kind}", columns

    def features(self) -> tuple[str, np.ndarray | None]:
        rng, kind = self.rng, self.rng.choice(["no", "no", "good", "weak", "useless", "partly blind"])
        if kind == "no":
            return kind, None
        centres = rng.normal(size=(self.classes, _WIDTH)) * {"weak": 0.25, "useless": 0}.get(kind, 0.7)
        looks = self.truth
        if kind == "partly blind":
            # The rarest classes look like one other class, or like any.
            is_blind = np.isin(looks, np.argsort(self.shares)[: max(self.classes // 4, 1)])
            looks = np.where(is_blind, self.look_alike[looks] if rng.random() < 0.5 else rng.permutation(looks), looks)
        return kind, (centres[looks] + rng.normal(size=(self.rows, _WIDTH))).astype(np.float32)


def draw_job(seed: int) -> Job:
    rng = np.random.default_rng(seed)
    world = _World(rng)
    features, vectors = world.features()
    kind = rng.choice(["crowd", "panel", "rules", "scores"], p=[0.5, 0.2, 0.15, 0.15])
    voters, columns = world.scores(vectors) if kind == "scores" else getattr(world, kind)()
    extra, nameless = rng.choice(["", "copies", "nameless votes"], p=[0.7, 0.15, 0.15]), 0
    if extra == "copies":
        rows, labels, scores = columns[rng.integers(len(columns))]
        changed = rng.choice([0, 0.1]) * (kind in ("crowd", "panel"))
        for _ in range(rng.integers(1, 4)):
            columns.append((rows, np.where(rng.random(len(rows)) < changed, world.other_than(labels), labels), scores))
    if extra == "nameless votes":
        nameless, skill = int(rng.integers(1, 8)), rng.uniform(0.2, 0.7)
        columns += [(world.every, world.answers(world.every, skill), None) for _ in range(nameless)]
    parts = (
        f"{world.rows} rows",
        f"{world.classes} classes ({world.imbalance}:1)",
        voters,
        extra,
        f"{features} features",
    )
    votes = votes_of_columns(columns, world.rows, world.classes, nameless)
    return Job(", ".join(filter(None, parts)), votes, world.truth, vectors)
