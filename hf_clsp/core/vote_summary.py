"""What the votes look like, before any model of the voters: how many there are, and how far they agree."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from hf_clsp.core.votes import NO_VOTER, Votes
from hf_clsp.core.wording import counted


@dataclass(frozen=True)
class VoteSummary:
    """`votes` in metrics.json. A model's scores are counted apart from the votes of people and rules."""

    votes: int
    # Those that have a name.
    voters: int
    scores: int
    models: int
    votes_per_row: float
    # With neither a vote nor a score.
    rows_without_votes: int
    rows_with_one_vote: int
    # How often two votes on the same row name the same class. None if no row has two.
    agreement: float | None

    @classmethod
    def of(cls, votes: Votes) -> Self:
        is_score = votes.is_score
        cast = votes.keep(~is_score)
        counts = cast.counts.astype(float)
        cells, place = np.unique(cast.rows * cast.num_classes + cast.labels, return_inverse=True)
        by_cell, by_row = np.bincount(place, counts), np.bincount(cast.rows, counts, minlength=votes.num_rows)
        same = np.bincount(cells // cast.num_classes, by_cell * (by_cell - 1), minlength=votes.num_rows)
        several = by_row > 1
        return cls(
            votes=int(by_row.sum()),
            voters=_count_named(cast.voters),
            scores=int(is_score.sum()),
            models=_count_named(votes.voters[is_score]),
            votes_per_row=float(by_row.mean()),
            rows_without_votes=int(np.sum(np.bincount(votes.rows, minlength=votes.num_rows) == 0)),
            rows_with_one_vote=int(np.sum(by_row == 1)),
            agreement=float(np.mean(same[several] / (by_row * (by_row - 1))[several])) if several.any() else None,
        )

    def sentences(self) -> list[str]:
        found = []
        if self.votes:
            voters = f" from {counted(self.voters, 'voter')}" if self.voters else ""
            found.append(
                f"The data has {counted(self.votes, 'vote')}{voters}, {self.votes_per_row:.1f} for each row on average."
            )
        if self.agreement is not None:
            found.append(f"Two votes on the same row agree {self.agreement:.0%} of the time.")
        if self.scores:
            models = counted(self.models, "model") if self.models else "a model"
            found.append(f"The data has {counted(self.scores, 'score')} from {models}.")
        if self.rows_without_votes:
            found.append(f"Rows without any vote: {self.rows_without_votes:,}.")
        return found


def _count_named(voters: np.ndarray) -> int:
    return int(np.count_nonzero(np.bincount(voters[voters != NO_VOTER])))
