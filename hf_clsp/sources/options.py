"""What the user says about how to read a source. `hf_clsp.load` describes each option."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any, Self

from hf_clsp.core.columns import (
    CANDIDATES_NAMES,
    EMBEDDING,
    FILE_NAME,
    LABEL_NAMES,
    LOOSE_LABEL_NAMES,
    ORIGINAL_CANDIDATES,
    SPLIT,
    TEXT_NAMES,
    plain_name,
)
from hf_clsp.core.errors import InputError, option, require_number, require_whole_number
from hf_clsp.core.provenance import TRUTH, VOTER
from hf_clsp.sources.names import ANSWER_NAMES, ITEM_NAMES, RULED_OUT_NAMES, VOTER_NAMES

_DELIMITER_OF_WORD = {"tab": "\t", "\\t": "\t", "space": " "}
_HEADER_NAMES = (
    *(*LABEL_NAMES, *LOOSE_LABEL_NAMES, *TEXT_NAMES, *ITEM_NAMES, *VOTER_NAMES, *ANSWER_NAMES),
    *(EMBEDDING, SPLIT, FILE_NAME, "image", "name"),
)
# Columns that only the exports of MTurk, Toloka and Label Studio have.
_TOOL_NAMES = ("hitid", "assignment_worker_id", "lead_time")


@dataclass(frozen=True)
class FormatOptions:
    delimiter: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    # Plain names by which a table's header is found. A column of sets all but proves it, and the others suggest it.
    set_names: frozenset[str] = frozenset()
    known_names: frozenset[str] = frozenset()

    def __post_init__(self) -> None:
        if self.decimal not in (None, ".", ","):
            raise InputError(f"The decimal mark must be '.' or ',', not {self.decimal!r}.")
        delimiter_character(self.delimiter)


def delimiter_character(stated: str | None) -> str | None:
    delimiter = _DELIMITER_OF_WORD.get(stated or "", stated)
    if delimiter is not None and (len(delimiter) != 1 or delimiter in '"\r\n'):
        raise InputError(f"The delimiter must be one character, 'tab' or 'space', not {stated!r}.")
    return delimiter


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
    labels_as: str | None = None

    def __post_init__(self) -> None:
        if self.labels_as not in (None, TRUTH, VOTER):
            raise InputError(f"{option('labels_as')} must be {TRUTH!r} or {VOTER!r}, not {self.labels_as!r}.")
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


@dataclass(frozen=True)
class ClassOptions:
    """What the user says about how labels are written."""

    classes: str | Path | Sequence[str] | None = None
    count_from: int | None = None
    separator: str | None = None
    skip_unknown_labels: bool = False

    def __post_init__(self) -> None:
        if self.count_from is not None:
            require_whole_number("count_from", self.count_from, least=0, most=1)


@dataclass(frozen=True)
class SourceOptions:
    config_name: str | None = None
    limit: int | None = None
    truth: str | Path | None = None
    embeddings: str | Path | None = None
    embedding_column: str | None = None
    skip_difficult: bool = False
    min_classes: int = 1
    formats: FormatOptions = field(default_factory=FormatOptions)
    roles: RoleOptions = field(default_factory=RoleOptions)
    spelling: ClassOptions = field(default_factory=ClassOptions)

    @classmethod
    def of(cls, **flags: Any) -> Self:
        """From the keywords of `load`, or from parsed flags. Other names, and values of None, are passed over."""
        kinds = {"formats": FormatOptions, "roles": RoleOptions, "spelling": ClassOptions}
        return cls(**_given(cls, flags) | {part: kind(**_given(kind, flags)) for part, kind in kinds.items()})

    def __post_init__(self) -> None:
        require_whole_number("min_classes", self.min_classes, least=1)
        if self.limit is not None:
            require_whole_number("The limit", self.limit, least=1)

    @property
    def ways_to_sets(self) -> list[str]:
        return self.roles.ways_to_sets

    @property
    def for_files(self) -> FormatOptions:
        """With the names by which a file's header is found."""
        roles = self.roles
        named = [roles.candidates_column, roles.ruled_out_column, roles.scores_column, *(roles.vote_columns or ())]
        sure = {*CANDIDATES_NAMES, ORIGINAL_CANDIDATES, *RULED_OUT_NAMES, *_TOOL_NAMES}
        sure |= {plain_name(name) for name in named if name}
        likely = {
            *sure,
            *_HEADER_NAMES,
            *(plain_name(name) for name in (roles.label_column, roles.item_column) if name),
        }
        return replace(self.formats, set_names=frozenset(sure), known_names=frozenset(likely))


def _given(kind: Any, flags: Mapping[str, Any]) -> dict[str, Any]:
    return {each.name: flags[each.name] for each in fields(kind) if flags.get(each.name) is not None}
