"""Probabilities over a few classes of each row, so that memory does not grow with the number of classes."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.sparse import csr_array

from hf_clsp.core.beliefs import MOST_BELIEFS, Beliefs
from hf_clsp.core.columns import UNKNOWN_LABEL
from hf_clsp.core.vectors import chunks

TINY = 1e-30
# A logit that outweighs all else.
CERTAIN = 1e4
# For some rows, the logarithm of how much likelier each class is there than in all rows.
LogRatios = Callable[[slice], np.ndarray]
_CELLS_PER_CHUNK = 1 << 19


def row_chunks(num_rows: int, width: float) -> list[slice]:
    """Few enough rows at a time for temporary copies to stay small."""
    return chunks(num_rows, max(int(_CELLS_PER_CHUNK / max(width, 1)), 1))


def softmax(logits: np.ndarray) -> np.ndarray:
    # Below -60, float32 turns subnormal, which is very slow.
    values = np.exp(np.maximum(logits - logits.max(axis=1, keepdims=True), -60))
    return values / values.sum(axis=1, keepdims=True)


def as_shares(totals: np.ndarray) -> np.ndarray:
    """With one row more that is spread evenly, so that no class has a share of 0."""
    return ((totals + 1 / len(totals)) / (totals.sum() + 1)).astype(np.float32)


@dataclass(frozen=True, eq=False)
class Shortlist:
    """Each row's likeliest classes. Its arrays have a column for each of them, and one more for all the others."""

    # Rows × columns. The column of the other classes has the number `num_classes`.
    classes: np.ndarray
    num_classes: int

    @classmethod
    def choose(cls, proposed: csr_array, shares: np.ndarray, *sources: LogRatios) -> tuple[Self, list[np.ndarray]]:
        """The `proposed` classes, then those that the sources favour. Also each source's log ratios in that form."""
        num_rows, num_classes = proposed.shape
        width = num_classes if num_classes <= MOST_BELIEFS else MOST_BELIEFS + 1
        classes = np.tile(np.arange(width, dtype=np.int32), (num_rows, 1))
        found = [np.empty(classes.shape, np.float32) for _ in sources]
        for rows in row_chunks(num_rows, num_classes):
            ratios = [source(rows) for source in sources]
            if num_classes > MOST_BELIEFS:
                priority = proposed[rows].toarray() + softmax(sum(ratios, np.log(shares)[None]))
                best = np.argpartition(-priority, MOST_BELIEFS, axis=1)[:, :MOST_BELIEFS]
                classes[rows, :-1], classes[rows, -1] = best, num_classes
                others = np.tile(shares, (len(best), 1))
                np.put_along_axis(others, best, 0, axis=1)
                ratios = [_with_the_others(each, best, others) for each in ratios]
            for array, each in zip(found, ratios, strict=True):
                array[rows] = each
        return cls(classes, num_classes), found

    def of(self, shares: np.ndarray) -> np.ndarray:
        """The same class shares in each row."""
        listed = np.append(shares, np.float32(0))[self.classes]
        if self.num_classes > MOST_BELIEFS:
            listed[:, -1] = np.maximum(1 - listed.sum(axis=1), 1e-7)
        return listed

    def deciding(self, checked: np.ndarray) -> np.ndarray:
        """Logits with which a person's answer decides its row."""
        return np.float32(-CERTAIN) * ((checked[:, None] != UNKNOWN_LABEL) & (self.classes != checked[:, None]))

    def places_of(self, other: "Shortlist") -> np.ndarray:
        """For each class of the other list, its column in this one: the last, if it is not listed."""
        places = np.full(other.classes.shape, self.classes.shape[1] - 1, np.int8)
        for place, column in enumerate(self.classes.T):
            places[other.classes == column[:, None]] = place
        return places

    def sparse(self, beliefs: np.ndarray) -> csr_array:
        """Rows × classes. What a row lacks to 1 belongs to the classes that are not listed."""
        listed, values = self.classes[:, :MOST_BELIEFS], beliefs[:, :MOST_BELIEFS]
        starts = np.arange(len(listed) + 1) * listed.shape[1]
        return csr_array((values.flatten(), listed.flatten(), starts), shape=(len(listed), self.num_classes))

    def totals(self, beliefs: np.ndarray, shares: np.ndarray) -> np.ndarray:
        """How many rows each class has. The classes that a row does not list divide its last column by their shares."""
        rest = np.zeros(1) if self.num_classes <= MOST_BELIEFS else beliefs[:, -1] / self.of(shares)[:, -1]
        listed = np.bincount(self.classes.ravel(), (beliefs - rest[:, None] * self.of(shares)).ravel())
        return np.maximum(listed[: self.num_classes] + rest.sum() * shares, 0)


def _with_the_others(log_ratios: np.ndarray, best: np.ndarray, shares_of_others: np.ndarray) -> np.ndarray:
    rest = np.vecdot(np.exp(np.clip(log_ratios, -60, 60)), shares_of_others) / shares_of_others.sum(axis=1)
    return np.column_stack([np.take_along_axis(log_ratios, best, axis=1), np.log(rest + TINY)])


def ranked(beliefs: csr_array) -> Beliefs:
    return Beliefs.from_entries(np.diff(beliefs.indptr), beliefs.indices, beliefs.data, beliefs.shape[1])


def dense_rows(beliefs: csr_array, shares: np.ndarray) -> np.ndarray:
    """What a row lacks to 1 is spread by the classes' shares."""
    listed = beliefs.toarray()
    return listed + np.maximum(1 - listed.sum(axis=1, keepdims=True), 0) * shares
