"""A method's cuts, from mild to bold. Each removes all that the milder ones do, and no true label sets their order."""

import itertools
import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from hf_clsp.core.candidates import CandidateSets

NEVER = np.inf


@dataclass(frozen=True, eq=False)
class Ladder:
    """Entries go in the order of their `levels`, equal ones together. A *cut* is the number of entries that went."""

    sets: CandidateSets
    levels: np.ndarray

    @property
    def extra_labels(self) -> int:
        return len(self.levels) - len(self.sets)

    @cached_property
    def order(self) -> np.ndarray:
        """The entries that can go, the first to go first."""
        return np.argsort(self.levels, kind="stable")[: np.isfinite(self.levels).sum()]

    @cached_property
    def cuts(self) -> np.ndarray:
        """Every cut that there is, starting with 0."""
        return np.flatnonzero(np.diff(self.levels[self.order], prepend=-np.inf, append=np.inf))

    def beta(self, cut: int) -> float:
        return cut / self.extra_labels if self.extra_labels else 0.0

    def within(self, coverage: float) -> int:
        """The boldest cut whose β is at most `coverage`."""
        most = math.floor(coverage * self.extra_labels + 1e-6)
        return int(self.cuts[np.searchsorted(self.cuts, most, side="right") - 1])

    def steps(self, count: int) -> np.ndarray:
        """The cuts within 0, 1 / count, 2 / count and so on in β."""
        return np.unique([self.within(step / count) for step in range(count + 1)])

    def kept(self, cut: int) -> np.ndarray:
        kept = np.ones(len(self.levels), dtype=bool)
        kept[self.order[:cut]] = False
        return kept

    def losses(self, labels: np.ndarray, cuts: np.ndarray) -> np.ndarray:
        """How many rows lose their label at each of these cuts."""
        is_true = self.sets.values == labels[self.sets.rows]
        return np.searchsorted(np.flatnonzero(is_true[self.order]), cuts)

    def at_tau(self, tau: float) -> int:
        """The cut of the paper's rule, whose levels are values of τ. Twelve digits forgive a τ such as 0.1 + 0.2."""
        return int(np.sum(self.levels < float(f"{tau:.12g}")))

    def tau_of(self, cut: int) -> float:
        """A short τ with which the paper's rule makes this cut."""
        if cut in (0, len(self.order)):
            return float(cut > 0)
        low, high = self.levels[self.order[cut - 1 : cut + 1]].tolist()
        rounded = (round((low + high) / 2, digits) for digits in itertools.count(1))
        return next(tau for tau in rounded if low < tau < high)
