"""What the user says about the roles of columns."""

from collections.abc import Sequence
from dataclasses import dataclass

from hf_clsp.core.errors import InputError, require_number, require_whole_number


@dataclass(frozen=True)
class RoleOptions:
    candidates_column: str | None = None
    label_column: str | None = None
    item_column: str | None = None
    votes: bool = False
    vote_columns: Sequence[str] | None = None
    ruled_out_column: str | None = None
    scores_column: str | None = None
    top_k: int | None = None
    threshold: float | None = None
    # Where no flag and no column gives sets, take the votes and the scores that the table has.
    any_labels: bool = False

    def __post_init__(self) -> None:
        if self.top_k is not None:
            require_whole_number("top_k", self.top_k, least=1)
        if self.threshold is not None:
            require_number("The threshold", self.threshold, least=-float("inf"), most=float("inf"))
        if len(ways := self.ways_to_sets) > 1 and not (self.has_votes and self.ruled_out_column is None):
            raise InputError(f"{' and '.join(ways)} each give the candidate sets. Choose one.")

    @property
    def has_votes(self) -> bool:
        return self.votes or self.vote_columns is not None

    @property
    def has_scores(self) -> bool:
        return (self.top_k, self.threshold, self.scores_column) != (None, None, None)

    @property
    def seeks_votes(self) -> bool:
        return self.has_votes or (self.any_labels and not self.ways_to_sets)

    @property
    def ways_to_sets(self) -> list[str]:
        """The flags given that say where the sets come from. With votes, --candidates-column names the answers."""
        given = {
            "--votes": self.has_votes,
            "--candidates-column": self.candidates_column is not None and not self.has_votes,
            "--ruled-out-column": self.ruled_out_column is not None,
            "--scores-column" if self.scores_column else "--top-k or --threshold": self.has_scores,
        }
        return [flag for flag, is_given in given.items() if is_given]
