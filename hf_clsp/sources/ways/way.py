"""What all ways of giving labels have in common, and which of a model's scores they keep."""

from abc import ABC, abstractmethod
from collections.abc import Collection
from dataclasses import dataclass
from enum import StrEnum

import numpy as np
from datasets import Dataset

from hf_clsp.core.candidates import CandidateSets
from hf_clsp.core.votes import Votes
from hf_clsp.sources.labels import Labels

DEFAULT_TOP_K = 5


@dataclass(frozen=True)
class Cut:
    top_k: int | None = None
    threshold: float | None = None

    @property
    def is_default(self) -> bool:
        return self.top_k is None and self.threshold is None

    @property
    def most(self) -> int | None:
        return DEFAULT_TOP_K if self.is_default else self.top_k

    def of_matrix(self, scores: np.ndarray) -> CandidateSets:
        """By default, a probability of 0 is not kept either."""
        has_zeros = self.is_default and scores[np.isfinite(scores)].min(initial=1) == 0
        return best_scores(scores, self.most, 0 if has_zeros else self.threshold)

    def of_votes(self, votes: Votes) -> Votes:
        """Each model's scores of a row are cut by themselves, and people's votes all stay."""
        if not (scored := np.flatnonzero(votes.is_score)).size:
            return votes
        scored = scored[np.lexsort((votes.labels[scored], votes.voters[scored], votes.rows[scored]))]
        kept = ~votes.is_score
        # An item's scores stand on each of its rows, where rows are votes.
        keys = (np.diff(each[scored]) != 0 for each in (votes.rows, votes.voters, votes.labels))
        scored = scored[np.r_[True, np.any(list(keys), axis=0)]]
        is_first = np.r_[True, (np.diff(votes.rows[scored]) != 0) | (np.diff(votes.voters[scored]) != 0)]
        lists = np.cumsum(is_first) - 1
        places = np.arange(len(scored)) - np.flatnonzero(is_first)[lists]
        matrix = np.full((lists[-1] + 1, places.max() + 1), -np.inf)
        matrix[lists, places] = votes.scores[scored]
        kept[scored] = self.of_matrix(matrix).to_mask()[lists, places]
        return votes.keep(kept)

    def __str__(self) -> str:
        if self.is_default:
            return f"the best {DEFAULT_TOP_K} of each row are kept; --top-k or --threshold changes that"
        above = "" if self.threshold is None else f" above {self.threshold:g}"
        return f"{f'the best {self.top_k}' if self.top_k else 'those'}{above} are kept"


def best_scores(scores: np.ndarray, top_k: int | None, threshold: float | None) -> CandidateSets:
    """Classes among the `top_k` and above the `threshold`. A row's best always stays; ties go to the lower class."""
    kept = np.ones(scores.shape, dtype=bool) if threshold is None else scores > threshold
    if top_k is not None:
        np.put_along_axis(kept, np.argsort(-scores, axis=1, kind="stable")[:, top_k:], False, axis=1)
    kept[np.arange(len(scores)), scores.argmax(axis=1)] = True
    return CandidateSets.from_mask(kept)


class Role(StrEnum):
    """What some columns hold, in the words that the user is told."""

    SETS = "candidate sets"
    RULED_OUT = "labels ruled out"
    TICKS = "a column per class"
    VOTES = "votes"
    COUNTS = "counts of votes"
    SCORES = "a model's scores"


@dataclass(frozen=True)
class Context:
    """What is known while one split is read."""

    split: str
    # The whole class list, if the user or a `ClassLabel` gives one.
    classes: list[str] | None
    true_names: Collection[str]
    separator: str | None
    decimal: str | None
    cut: Cut


@dataclass(frozen=True)
class Way(ABC):
    role: Role
    columns: tuple[str, ...]
    # Why these columns were taken.
    why: str

    @abstractmethod
    def read(self, dataset: Dataset, context: Context) -> Labels:
        """The labels of a split that has all of the columns."""
