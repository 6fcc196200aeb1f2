"""How to read a source, in one record for each stage. `hf_clsp.load` describes each option."""

from collections.abc import Mapping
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
from hf_clsp.core.errors import require_whole_number
from hf_clsp.sources.classes import ClassOptions
from hf_clsp.sources.formats.options import FormatOptions
from hf_clsp.sources.layouts.voc import VocOptions
from hf_clsp.sources.roles.options import RoleOptions
from hf_clsp.sources.usual_names import ANSWER_NAMES, ITEM_NAMES, RULED_OUT_NAMES, VOTER_NAMES

_HEADER_NAMES = (
    *(*LABEL_NAMES, *LOOSE_LABEL_NAMES, *TEXT_NAMES, *ITEM_NAMES, *VOTER_NAMES, *ANSWER_NAMES),
    *(EMBEDDING, SPLIT, FILE_NAME, "image", "name"),
)
# Columns that only the exports of MTurk, Toloka and Label Studio have.
_TOOL_NAMES = ("hitid", "assignment_worker_id", "lead_time")


@dataclass(frozen=True)
class SourceOptions:
    config_name: str | None = None
    limit: int | None = None
    truth: str | Path | None = None
    embeddings: str | Path | None = None
    embedding_column: str | None = None
    formats: FormatOptions = field(default_factory=FormatOptions)
    voc: VocOptions = field(default_factory=VocOptions)
    roles: RoleOptions = field(default_factory=RoleOptions)
    spelling: ClassOptions = field(default_factory=ClassOptions)

    @classmethod
    def of(cls, **flags: Any) -> Self:
        """From the keywords of `load`, or from parsed flags. Other names, and values of None, are passed over."""
        kinds = {"formats": FormatOptions, "voc": VocOptions, "roles": RoleOptions, "spelling": ClassOptions}
        return cls(**_given(cls, flags) | {part: kind(**_given(kind, flags)) for part, kind in kinds.items()})

    def __post_init__(self) -> None:
        require_whole_number("min_classes", self.voc.min_classes, least=1)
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
