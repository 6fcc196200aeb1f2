"""Which column has which role, and why."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from datasets import Dataset

from hf_clsp.core.arrow_types import is_list_type
from hf_clsp.core.columns import CANDIDATE_VOTES, CANDIDATES, LABEL, ORIGINAL_CANDIDATES, TRAIN, find_column
from hf_clsp.core.errors import PLACE, InputError, listing
from hf_clsp.dataset.tables import arrow_column, column_type
from hf_clsp.sources.classes import Classes
from hf_clsp.sources.names import NO_VOTE_STATUSES
from hf_clsp.sources.ways.way import Cut, Role, Way

NAMED, USUAL_NAME, TOOLS_LAYOUT = "as you said", "by name", "by the tool's layout"
# For true labels that are given up if the votes name other classes.
LIKELY = "by name, and the votes name the same classes"
TRUE = ("true", "1", "yes")
_HOW = {Role.RULED_OUT: "ruled out", Role.TICKS: "class columns", Role.SCORES: "scores"}


@dataclass(frozen=True)
class Chosen:
    column: str
    why: str


@dataclass(frozen=True)
class Status:
    """A column that says which rows of votes do not count."""

    column: str
    # With None, any text does.
    words: Collection[str] | None = NO_VOTE_STATUSES

    def counts(self, dataset: Dataset) -> np.ndarray:
        texts = pc.utf8_lower(pc.utf8_trim_whitespace(arrow_column(dataset, self.column).cast(pa.string())))
        is_out = pc.not_equal(texts, "") if self.words is None else pc.is_in(texts, pa.array(list(self.words)))
        return ~np.asarray(is_out.fill_null(False))


@dataclass(frozen=True)
class Decision:
    """It is made on the training split, and holds for all."""

    ways: tuple[Way, ...] = ()
    # Where rows are votes: the columns that together name the item, who voted, and whether the vote counts.
    item: tuple[Chosen, ...] = ()
    voter: Chosen | None = None
    statuses: tuple[Status, ...] = ()
    # Whether `item` only serves to join the rows of a task that was exported twice.
    has_repeated_tasks: bool = False
    cut: Cut = field(default_factory=Cut)
    truth: Chosen | None = None
    # Beside a column of sets, in a table that `export` wrote or in the dataset format: the sets before pruning, and
    # the votes that they were made from.
    original: Way | None = None
    exported_votes: Way | None = None
    # A person's answers, if they turn out to be class names.
    checked: str | None = None
    # Whether sets of one label, or with repeats, are stored as votes.
    sets_may_be_votes: bool = False
    # A tool's bookkeeping, and copies of the votes. They are never features.
    ignored: tuple[str, ...] = ()
    tool: str | None = None

    @property
    def roles(self) -> set[Role]:
        return {way.role for way in self.ways}

    @property
    def has_votes(self) -> bool:
        return not self.roles.isdisjoint((Role.VOTES, Role.COUNTS, Role.SCORES))

    @property
    def columns(self) -> list[str]:
        """Those that give the labels."""
        return list(dict.fromkeys(name for way in self.ways for name in way.columns))

    @property
    def used_columns(self) -> list[str]:
        chosen = [each.column for each in (*self.item, self.voter, self.truth, *self.statuses) if each]
        beside = [name for way in (self.original, self.exported_votes) if way for name in way.columns]
        return [*self.columns, *chosen, *beside]

    @property
    def label_columns(self) -> list[str]:
        """Those that must never be features. An item may be named by its text, so only `ignored` says so of it."""
        others = {CANDIDATE_VOTES, *(each.column for each in self.item)}
        renamed = [self.new_name_of_label] if find_column(LABEL, self.columns) else []
        return [*(name for name in self.used_columns if name not in others), *renamed, *self.ignored]

    @property
    def new_name_of_label(self) -> str:
        """For a column `label` that gives the sets, since the format keeps that name for the truth."""
        return "votes" if self.has_votes else "label_sets"

    @property
    def replaces_sets(self) -> bool:
        """Whether the sets come from somewhere else than the columns of the dataset format."""
        return bool(self.ways) and (self.has_votes or self.columns not in ([CANDIDATES], [ORIGINAL_CANDIDATES]))

    @property
    def facts(self) -> dict[str, Any]:
        """For the provenance."""
        if self.roles <= {Role.SETS}:
            return {"column": self.columns[0]} if self.ways else {}
        how = " and ".join(sorted({_HOW.get(role, "votes") for role in self.roles}, reverse=True))
        cut = {"top_k": self.cut.most, "threshold": self.cut.threshold} if Role.SCORES in self.roles else {}
        per_vote = () if self.has_repeated_tasks else (*self.item, self.voter)
        columns = [*(each.column for each in per_vote if each), *self.columns]
        return {"how": how, "columns": columns} | cut | ({"tool": self.tool} if self.tool else {})

    def ways_in(self, dataset: Dataset, split: str) -> list[Way]:
        """A held-out split often lacks the voters, and then has true labels or none."""
        present = dataset.info.features
        if any(each.column not in present for each in (*self.item, self.voter) if each):
            return []
        for way in self.ways:
            missing = [name for name in way.columns if name not in present]
            if 0 < len(missing) < len(way.columns) and LABEL not in way.columns:
                raise InputError(f"Split {split!r} has no column {missing[0]!r}, but others of {listing(way.columns)}.")
        ways = [way for way in self.ways if all(name in present for name in way.columns)]
        if split == TRAIN or self.item or self.tool:
            return ways
        # There, one label in a column called `label` is the truth, and a null says nothing.
        return [way for way in ways if not _holds_truth(dataset, way) and not _is_blank(dataset, way)]

    def columns_in(self, dataset: Dataset, split: str) -> list[str]:
        return [name for way in self.ways_in(dataset, split) for name in way.columns]

    def describe(self, columns: Sequence[str], classes: Classes, *, has_checked: bool, truth_file: str | None) -> str:
        """`columns` are those of the training split as it was read."""
        taken: dict[tuple[str, str], list[str]] = defaultdict(list)
        for way in (*self.ways, *filter(None, [self.exported_votes])):
            taken[way.role, f"{way.why}; {self.cut}" if way.role == Role.SCORES else way.why] += way.columns
        truth = "true labels" if self.ways else "labels"
        for role, each in [*(("item", each) for each in self.item), ("voter", self.voter), (truth, self.truth)]:
            if each:
                taken[role, each.why].append(each.column)
        if truth_file:
            taken["true labels", "a file of their own"].append(truth_file)
        for status in self.statuses:
            taken["status", "cancelled, rejected and ignored answers are no votes"].append(status.column)
        if has_checked and self.checked:
            taken["a person's answers", USUAL_NAME].append(self.checked)
        lines = [f"{role}: {listing(dict.fromkeys(names), most=6)} ({why})" for (role, why), names in taken.items()]
        if classes.names:
            lines.append(f"{len(classes.names):,} classes: {listing(classes.names)} ({classes.why})")
        used = {*self.used_columns, *[self.checked] * has_checked, PLACE}
        if ignored := [name for name in self.ignored if name not in used]:
            lines.append(f"about the labelling, so kept but never used as features: {listing(ignored)}")
        if others := [name for name in columns if name not in used and name not in self.ignored]:
            lines.append(f"other columns, kept as they are: {listing(others)}")
        return "\n  ".join([f"Columns, read as {self.tool} writes them:" if self.tool else "Columns:", *lines])


def _holds_truth(dataset: Dataset, way: Way) -> bool:
    return bool(find_column(LABEL, way.columns[:1])) and not is_list_type(column_type(dataset, way.columns[0]))


def _is_blank(dataset: Dataset, way: Way) -> bool:
    return all(arrow_column(dataset, name).null_count == len(dataset) for name in way.columns)
