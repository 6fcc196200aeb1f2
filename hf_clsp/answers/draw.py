"""The random rows of an audit."""

import re
from dataclasses import dataclass
from typing import Self

import numpy as np

from hf_clsp.core.digests import digest
from hf_clsp.core.seeds import random_stream

_CODE = re.compile(r"s(\d{1,10})-n(\d{1,10})-([0-9a-f]{8})")


@dataclass(frozen=True)
class PositionalDraw:
    """The code in every line of a sheet of release 1, which knows rows by their position alone."""

    seed: int
    size: int
    # Of the data's sets, and of the rows that came out.
    check: str

    @classmethod
    def parse(cls, code: str) -> Self | None:
        match = _CODE.fullmatch(code.strip().lower())
        return cls(int(match[1]), int(match[2]), match[3]) if match else None

    def rows(self, sets_key: str, num_rows: int) -> np.ndarray | None:
        """None if the draw was from other sets."""
        rows = shuffled_rows(num_rows, self.seed)[: self.size]
        return rows if digest(sets_key, rows, self.size)[:8] == self.check else None


def shuffled_rows(num_rows: int, seed: int) -> np.ndarray:
    """Every draw with this seed is a start of this order, so a larger one extends a smaller.

    A bit generator's raw output, unlike `permutation`, is the same in every release of NumPy. The second number
    keeps the draw apart from all else that the seed decides.
    """
    return np.argsort(np.random.PCG64([seed, 0xA0D17]).random_raw(num_rows), kind="stable")


def extending_order(drawn: np.ndarray, covered: np.ndarray, seed: int) -> np.ndarray:
    """An order of all rows whose every start holds old and new rows in proportion, the old audit's rows first."""
    order, places = shuffled_rows(len(drawn), seed), np.empty(len(drawn))
    order = order[np.argsort(~drawn[order], kind="stable")]
    offsets = random_stream(seed, "extending an audit").random(2)
    for rows, offset in zip((order[covered[order]], order[~covered[order]]), offsets, strict=True):
        places[rows] = (np.arange(len(rows)) + offset) / len(rows)
    return np.argsort(places, kind="stable")
