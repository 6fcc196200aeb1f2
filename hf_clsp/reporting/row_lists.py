"""The lists of rows that a report asks a person to look at."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np

from hf_clsp.core.candidates import CandidateSets
from hf_clsp.core.columns import UNKNOWN_LABEL
from hf_clsp.core.votes import Votes
from hf_clsp.core.wording import score_in_words
from hf_clsp.dataset.previews import Previews, shorten
from hf_clsp.reporting.report import Cell, RowList, Table

_MOST_ROWS = 10
_MOST_LABELS, _MOST_SCORES = 4, 2
_PICTURE_SIZE, _MOST_CHARACTERS = 96, 160
Column = Callable[[int], Cell]


@dataclass(frozen=True, eq=False)
class RowLister:
    """Puts a training split's rows into words."""

    previews: Previews
    names: list[str]
    # The original sets.
    sets: CandidateSets
    votes: Votes | None
    true_labels: np.ndarray
    # Of resolved data: `Resolution.kind`.
    kind: str | None = None

    def list_of(self, title: str, intro: str, rows: np.ndarray, columns: Mapping[str, Column]) -> RowList:
        """The first of `rows`, each with what was proposed for it, then `columns`, then its true label if known."""
        shown = rows[:_MOST_ROWS].tolist()
        is_known = bool(np.any(self.true_labels[shown] != UNKNOWN_LABEL))
        every = {**self._proposed(), **columns} | ({"True label": self.label_in(self.true_labels)} if is_known else {})
        cells = [[column(row) for column in every.values()] for row in shown]
        table = Table(
            title, intro + f" Here are the first {len(shown)}." * (len(rows) > len(shown)), list(every), cells
        )
        return RowList(
            table, shown, self.previews.of(shown, picture_size=_PICTURE_SIZE, most_characters=_MOST_CHARACTERS)
        )

    def label_in(self, labels: np.ndarray) -> Column:
        return lambda row: "" if labels[row] == UNKNOWN_LABEL else self._name(labels[row])

    def labels_in(self, sets: CandidateSets) -> Column:
        return lambda row: _joined([self._name(label) for label in sets.take(np.array([row])).values])

    def _proposed(self) -> dict[str, Column]:
        if self.kind == "none":
            return {}
        if self.kind == "single labels":
            firsts = self.sets.values[self.sets.offsets[:-1]]
            return {"Given label": self.label_in(np.where(self.sets.sizes == 1, firsts, UNKNOWN_LABEL))}
        return {"Votes": self._votes_of} if self.votes else {"Candidates": self.labels_in(self.sets)}

    def _votes_of(self, row: int) -> str:
        """The labels with the most votes, and then the few with the highest scores."""
        assert self.votes is not None
        own = self.votes.keep(slice(*np.searchsorted(self.votes.rows, [row, row + 1])))
        tally, scored = np.bincount(own.labels, own.counts * ~own.is_score), own.keep(own.is_score)
        parts = [
            f"{self._name(label)} ({tally[label]:,.0f})"
            for label in np.argsort(-tally, kind="stable")[: np.count_nonzero(tally)]
        ]
        parts += [
            f"{self._name(scored.labels[place])} (score {score_in_words(float(scored.scores[place]))})"
            for place in np.argsort(-scored.scores, kind="stable")[:_MOST_SCORES]
        ]
        return _joined(parts) or "no vote"

    def _name(self, label: int) -> str:
        return shorten(self.names[label], 50)


def _joined(parts: list[str]) -> str:
    return ", ".join(parts[:_MOST_LABELS]) + f" and {len(parts) - _MOST_LABELS:,} more" * (len(parts) > _MOST_LABELS)
