"""Real data on which the true label stands in for the person who reviews or audits."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
from datasets import Dataset, Value

import hf_clsp
from hf_clsp.answers.review import pick_rows
from hf_clsp.answers.sheet_writing import RowView
from hf_clsp.core.beliefs import Beliefs
from hf_clsp.core.seeds import shuffled_rows
from hf_clsp.dataset.label_tables import beliefs_column, labels_column
from hf_clsp.dataset.tables import class_names, one_column, read_labels, with_columns
from hf_clsp.resolving.resolver import Resolver
from hf_clsp.resolving.settings import ResolvingSettings
from hf_clsp.sources.load import load_splits
from hf_clsp.sources.options import SourceOptions

SETS = ("music", "leaves", "llm-emotion", "llm-persuasion", "semeval-rules", "trec-rules", "banking77-llm")


class Answering:
    """Masks say which rows are `answered`, and which an audit has `drawn`."""

    def __init__(self, name: str, source: Path) -> None:
        train = hf_clsp.embed(load_splits(source, SourceOptions.of(any_labels=True))["train"])
        self.name, self.truth, self.train = name, read_labels(train), train.remove_columns("label")
        self.classes = class_names(train, "candidates") or []
        self.nothing = np.zeros(len(train), dtype=bool)
        self.resolver = Resolver({"train": self.train}, ResolvingSettings())
        self.unaided = self.resolver.believe(self.checked(self.nothing))

    def checked(self, answered: np.ndarray) -> np.ndarray:
        return np.where(answered, self.truth, -1)

    def mask(self, rows: np.ndarray) -> np.ndarray:
        return np.isin(np.arange(len(self.truth)), rows)

    def audit(self, rows: int, seed: int) -> np.ndarray:
        return self.mask(shuffled_rows(len(self.truth), seed)[:rows])

    def with_answers(self, answered: np.ndarray, drawn: np.ndarray) -> Dataset:
        marks = one_column("audit_drawn", pa.array(drawn), Value("bool"))
        return with_columns(self.train, labels_column("checked_label", self.checked(answered), self.classes), marks)

    def review(self, beliefs: Beliefs, rows: int, answered: np.ndarray) -> np.ndarray:
        """The rows that `review` picks, in its order."""
        column = beliefs_column(beliefs, self.classes)
        return pick_rows(RowView(with_columns(self.with_answers(answered, self.nothing), column)), rows, seed=0).rows


def real_votes(folder: Path, names: list[str]) -> Iterator[Answering]:
    return (Answering(name, folder / "real-votes" / name) for name in names or SETS)
