"""What the data that earlier releases stored needs, to open today. tests/stored has samples of it."""

import re
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from datasets import Dataset

from hf_clsp._version import __version__
from hf_clsp.core.columns import CHECKED_LABEL, LABEL, UNKNOWN_LABEL
from hf_clsp.core.digests import digest
from hf_clsp.core.seeds import shuffled_rows
from hf_clsp.dataset.tables import read_labels

_POSITIONAL_CODE = re.compile(r"s(\d{1,10})-n(\d{1,10})-([0-9a-f]{8})")


def answers_column(train: Dataset) -> str:
    """Release 1 had no `checked_label`, and kept an audit's answers in `label` alone."""
    return CHECKED_LABEL if CHECKED_LABEL in train.column_names else LABEL


def answers_in_label(train: Dataset, drawn: np.ndarray) -> np.ndarray:
    """Those answers, with -1 in the rows that the audit did not draw."""
    return np.where(drawn, read_labels(train), UNKNOWN_LABEL)


def todays_steps(steps: dict[str, Any]) -> dict[str, Any]:
    """Release 2 called the evidence of resolving `witnesses`, and its confidence was far too high without an audit."""
    if "witnesses" in (resolving := steps.get("resolving", {})):
        resolving["evidence"] = resolving.pop("witnesses") | {"overconfident": True}
    return steps


def whole_record(record: dict[str, Any]) -> dict[str, Any]:
    """A model's record from release 1 may have no more than the accuracies, the settings and the provenance."""
    return {"inputs": {"kind": "embeddings"}, "by_epoch": [], "hf_clsp_version": __version__} | record


@dataclass(frozen=True)
class PositionalDraw:
    """The code in every line of a sheet of release 1, which knows rows by their position alone."""

    seed: int
    size: int
    # Of the data's sets, and of the rows that came out.
    check: str

    @classmethod
    def parse(cls, code: str) -> Self | None:
        match = _POSITIONAL_CODE.fullmatch(code.strip().lower())
        return cls(int(match[1]), int(match[2]), match[3]) if match else None

    def rows(self, sets_key: str, num_rows: int) -> np.ndarray | None:
        """None if the draw was from other sets."""
        rows = shuffled_rows(num_rows, self.seed)[: self.size]
        return rows if digest(sets_key, rows, self.size)[:8] == self.check else None
