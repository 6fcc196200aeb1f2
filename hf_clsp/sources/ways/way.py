"""What all ways of giving labels have in common."""

from abc import ABC, abstractmethod
from collections.abc import Collection
from dataclasses import dataclass
from enum import StrEnum

from datasets import Dataset

from hf_clsp.sources.labels import Labels
from hf_clsp.sources.ways.scores import Cut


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
