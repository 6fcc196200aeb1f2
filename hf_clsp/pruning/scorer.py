"""The interface of a pruning method: scores, the order of removal, and the explanation of a row."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from hf_clsp.core.candidates import CandidateSets
from hf_clsp.core.columns import UNKNOWN_LABEL
from hf_clsp.core.entries import Scores, row_best
from hf_clsp.core.vectors import Matrix
from hf_clsp.core.votes import Votes
from hf_clsp.pruning.ladder import NEVER
from hf_clsp.pruning.settings import PruningSettings

ABOVE_THE_CUT = "above the cut"


@dataclass(frozen=True, eq=False)
class ScoringInput:
    """All that a scorer may know of the training rows. The true labels are not among it.

    Attributes:
        sets: The candidate sets. An *entry* is one candidate of one row: entry i is class `sets.values[i]` of row
            `sets.rows[i]`. `sets.to_mask()` gives a rows × classes matrix.
        vectors: The embeddings where they lie, to be read some rows at a time. `embeddings` is a copy as one array.
        neighbours: Rows × k row numbers, nearest first by cosine, and never a row's own.
        seed: The seed of the pruning.
        class_names: The name of each class.
        votes: Who gave which label to which row, or None for bare sets.
        answers: Each row's answer from a review, with -1 where there is none. An audit's answers are left out.
        class_vectors: The class names' embeddings, for the adaptive method on data whose encoder knows words, or None.
    """

    sets: CandidateSets
    vectors: Matrix
    neighbours: np.ndarray
    seed: int
    class_names: Sequence[str]
    votes: Votes | None
    answers: np.ndarray
    class_vectors: np.ndarray | None = None

    @classmethod
    def of_sets(cls, sets: CandidateSets, vectors: Matrix, neighbours: np.ndarray, seed: int = 0) -> "ScoringInput":
        """For bare sets without answers, whose classes are known by their numbers."""
        names = [str(label) for label in range(sets.num_classes)]
        return cls(sets, vectors, neighbours, seed, names, None, np.full(len(sets), UNKNOWN_LABEL))

    @cached_property
    def embeddings(self) -> np.ndarray:
        return np.asarray(self.vectors[:])

    @cached_property
    def is_answer(self) -> np.ndarray:
        """For each entry, whether it is its row's answer."""
        return self.sets.values == self.answers[self.sets.rows]


@dataclass(frozen=True)
class Verdict:
    """A scorer's account of one row."""

    # Where the cut lies, as figures and as a sentence.
    cut: dict[str, Any]
    rule: str
    # Why each of the row's entries was kept or removed.
    reasons: list[str]


class Scorer(ABC):
    """A way to rank candidate labels, for `prune(data, method=...)`. A subclass needs only `score`."""

    # The score's name in explanations. With None, they show the parts alone.
    score_name: str | None = "score"
    # True if the scores come from the sets and the neighbours alone. The scorer then gets no votes and no answers.
    reads_only_sets = False

    @abstractmethod
    def score(self, data: ScoringInput) -> Scores | np.ndarray:
        """A number for each entry, or a rows × classes matrix. Higher means more likely to be the true label."""

    def order(self, data: ScoringInput, scores: Scores, tie_order: np.ndarray | None) -> np.ndarray:
        """A level for each entry. The lowest are removed first, equal ones together, and `np.inf` never.

        Here the lowest scores of the whole dataset go first, and a row keeps its answer or else its best.
        `tie_order`, a random number for each entry, is given when ties must be broken.
        """
        levels = scores.values.astype(np.float64)
        if tie_order is not None:
            levels[np.lexsort((tie_order, scores.values))] = np.arange(len(levels))
        levels[data.is_answer] = NEVER
        return np.where(levels < row_best(data.sets, levels), levels, NEVER)

    def explain(
        self, data: ScoringInput, scores: Scores, kept: np.ndarray, entries: np.ndarray, settings: PruningSettings
    ) -> Verdict:
        """Of the row with these `entries`, best first. `kept` says of every entry in the dataset whether it stayed."""
        name, removed = self.score_name or "score", scores.values[~kept]
        reasons = [
            "a person's answer"
            if kept[entry] and data.is_answer[entry]
            else plain_reason(scores.values, kept, entry, entries)
            or (ABOVE_THE_CUT if kept[entry] else f"{name} too low")
            for entry in entries
        ]
        if not removed.size:
            return Verdict({name: None}, "No label was removed from any row.", reasons)
        rule = f"Over all rows, the labels with the lowest {name} were removed. Every row kept its best label."
        return Verdict({name: float(removed.max())}, rule, reasons)


def plain_reason(values: np.ndarray, kept: np.ndarray, entry: int, best_first: np.ndarray) -> str | None:
    """The reasons that hold under any order of removal, or None."""
    is_tied = values[best_first] == values[entry]
    if not kept[entry]:
        return "lost a tie-break" if np.any(is_tied & kept[best_first]) else None
    if is_tied[0]:
        return "the row's best" if is_tied.sum() == 1 else "tied for the best"
    return None
