"""How to read a source. `hf_clsp.load` describes each option."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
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
from hf_clsp.core.errors import InputError, require_number, require_whole_number

ITEM_NAMES = (
    "item",
    "item_id",
    "task",
    "task_id",
    "question",
    "question_id",
    "example",
    "example_id",
    "image_id",
    "id",
)
ANNOTATOR_NAMES = tuple(
    role + ending
    for role in ("annotator", "worker", "rater", "coder", "labeler", "labeller", "judge", "voter", "user")
    for ending in ("", "_id", "_name")
)
ANSWER_NAMES = ("answer", "vote", "response", "annotation", "choice", "label", "class", "category")
RULED_OUT_NAMES = ("ruled_out", "excluded", "complementary_labels", "complementary_label")


@dataclass(frozen=True)
class SourceOptions:
    config_name: str | None = None
    limit: int | None = None
    candidates_column: str | None = None
    label_column: str | None = None
    embedding_column: str | None = None
    embeddings: str | Path | None = None
    classes: str | Path | Sequence[str] | None = None
    count_from: int | None = None
    separator: str | None = None
    truth: str | Path | None = None
    votes: bool = False
    vote_columns: Sequence[str] | None = None
    item_column: str | None = None
    ruled_out_column: str | None = None
    top_k: int | None = None
    threshold: float | None = None
    scores_column: str | None = None
    delimiter: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    skip_difficult: bool = False
    min_classes: int = 1

    @classmethod
    def of(cls, **flags: Any) -> Self:
        """From the keywords of `load`, or from parsed flags. Other names, and values of None, are passed over."""
        return cls(**{field.name: flags[field.name] for field in fields(cls) if flags.get(field.name) is not None})

    def __post_init__(self) -> None:
        for name, value in (("The limit", self.limit), ("top_k", self.top_k), ("min_classes", self.min_classes)):
            if value is not None:
                require_whole_number(name, value, least=1)
        if self.count_from is not None:
            require_whole_number("count_from", self.count_from, least=0, most=1)
        if self.threshold is not None:
            require_number("The threshold", self.threshold, least=-float("inf"), most=float("inf"))
        if self.decimal not in (None, ".", ","):
            raise InputError(f"The decimal mark must be '.' or ',', not {self.decimal!r}.")
        if self.scores_column is not None and not self.has_scores:
            raise InputError("Scores become sets by --top-k or --threshold. Give one of them, or both.")
        if len(ways := self.ways_to_sets) > 1:
            raise InputError(f"{' and '.join(ways)} each give the candidate sets. Choose one.")

    @property
    def has_votes(self) -> bool:
        return self.votes or self.vote_columns is not None

    @property
    def has_scores(self) -> bool:
        return self.top_k is not None or self.threshold is not None

    @property
    def ways_to_sets(self) -> list[str]:
        """The flags given that say where the sets come from. With votes, --candidates-column names the answers."""
        given = {
            "--votes": self.has_votes,
            "--candidates-column": self.candidates_column is not None and not self.has_votes,
            "--ruled-out-column": self.ruled_out_column is not None,
            "--top-k or --threshold": self.has_scores,
        }
        return [flag for flag, is_given in given.items() if is_given]

    @property
    def set_names(self) -> set[str]:
        """Plain names of the columns that may hold sets, which all but prove that a row is a table's header."""
        named = [self.candidates_column, self.ruled_out_column, self.scores_column, *(self.vote_columns or ())]
        return {*CANDIDATES_NAMES, ORIGINAL_CANDIDATES, *RULED_OUT_NAMES, *(plain_name(name) for name in named if name)}

    @property
    def label_names(self) -> set[str]:
        """Plain names of the columns that may spell classes, where `1,2` is no decimal number."""
        named = [plain_name(self.label_column)] if self.label_column else []
        return {*self.set_names, *LABEL_NAMES, *LOOSE_LABEL_NAMES, *named}

    @property
    def known_names(self) -> set[str]:
        """Plain names that suggest a header."""
        usual = (
            *TEXT_NAMES,
            *ITEM_NAMES,
            *ANNOTATOR_NAMES,
            *ANSWER_NAMES,
            EMBEDDING,
            SPLIT,
            FILE_NAME,
            "image",
            "name",
        )
        return {*self.label_names, *usual}
