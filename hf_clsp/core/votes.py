"""Who said what of each row, from which candidate sets are made; and how far those votes agree."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hf_clsp.core.candidates import CandidateSets, row_of_each, unpack_lists
from hf_clsp.core.wording import counted

NO_VOTER = -1


@dataclass(frozen=True, eq=False)
class Votes:
    """Arrays with one place per vote, in the order of the rows. A row may have no vote.

    A person's or a rule's vote has a score of NaN, and a model's vote has the model's score. Votes without a voter
    may be tallied: there, a score that is a whole number says how many votes the place stands for.
    """

    rows: np.ndarray
    # Places in `voter_names`, or `NO_VOTER`.
    voters: np.ndarray
    labels: np.ndarray
    scores: np.ndarray
    voter_names: tuple[str, ...]
    num_rows: int
    num_classes: int

    @classmethod
    def from_arrow(cls, column: pa.Array | pa.ChunkedArray, num_classes: int) -> Self:
        """Votes from a column in the dataset format. A null list has none."""
        sizes, votes = unpack_lists(column)
        voters = pc.struct_field(votes, "voter")
        names = pc.unique(voters).drop_null()
        return cls(
            rows=row_of_each(sizes),
            voters=np.asarray(pc.index_in(voters, names).fill_null(NO_VOTER), dtype=np.int32),
            labels=np.asarray(pc.struct_field(votes, "label"), dtype=np.int64),
            scores=np.asarray(pc.struct_field(votes, "score").cast(pa.float32()).fill_null(np.nan)),
            voter_names=tuple(names.to_pylist()),
            num_rows=len(sizes),
            num_classes=num_classes,
        )

    @classmethod
    def none(cls, num_rows: int, num_classes: int) -> Self:
        rows, voters, labels, scores = (np.empty(0, kind) for kind in (np.int32, np.int32, np.int64, np.float32))
        return cls(rows, voters, labels, scores, (), num_rows, num_classes)

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def is_tally(self) -> np.ndarray:
        """For each place, whether its score counts votes."""
        unnamed = (self.voters == NO_VOTER) & ~np.isnan(self.scores)
        counts = self.scores[unnamed]
        return unnamed & bool(np.all((counts >= 1) & (counts % 1 == 0)))

    @property
    def is_score(self) -> np.ndarray:
        """For each place, whether it holds a model's score."""
        return ~np.isnan(self.scores) & ~self.is_tally

    @property
    def counts(self) -> np.ndarray:
        """How many votes each place stands for."""
        return np.where(self.is_tally, self.scores, np.float32(1))

    def keep(self, kept: np.ndarray | slice) -> Self:
        arrays = {name: getattr(self, name)[kept] for name in ("rows", "voters", "labels", "scores")}
        return replace(self, **arrays)

    def to_sets(self) -> CandidateSets:
        """Each row's set is every label that got a vote. A row without a vote gets every class."""
        silent = np.flatnonzero(np.bincount(self.rows, minlength=self.num_rows) == 0)
        rows = np.concatenate([self.rows, np.repeat(silent, self.num_classes)])
        labels = np.concatenate([self.labels, np.tile(np.arange(self.num_classes), len(silent))])
        return CandidateSets.from_pairs(rows, labels, self.num_rows, self.num_classes)

    def to_arrow(self) -> pa.ListArray:
        voters = pa.array(self.voter_names, pa.string()).take(pa.array(self.voters, mask=self.voters == NO_VOTER))
        fields = voters, pa.array(self.labels, pa.int64()), pa.array(self.scores, pa.float32(), from_pandas=True)
        offsets = pa.array(np.searchsorted(self.rows, np.arange(self.num_rows + 1)), pa.int32())
        return pa.ListArray.from_arrays(offsets, pa.StructArray.from_arrays(fields, ["voter", "label", "score"]))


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
