"""Find what a dataset says about the people who labelled it: their names, and the columns that are about them."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from datasets import ClassLabel, Dataset

from hf_clsp.core import columns as ours
from hf_clsp.core.arrow_types import is_list_type, is_number, is_text
from hf_clsp.core.columns import CANDIDATE_VOTES, CANDIDATES, plain_name
from hf_clsp.core.provenance import voting_models
from hf_clsp.core.votes import NO_VOTER, Votes
from hf_clsp.dataset.label_tables import read_votes
from hf_clsp.dataset.provenance import provenance_of
from hf_clsp.dataset.tables import Splits, arrow_column, class_names, column_type, holds_fractions
from hf_clsp.sources.labels import can_spell_classes
from hf_clsp.sources.mentions import is_unmistakable, mentions
from hf_clsp.sources.names import (
    ANSWER_NAMES,
    ITEM_NAMES,
    MODEL_NAMES,
    SCORE_NAMES,
    SCORES_NAMES,
    VOTER_NAMES,
    names_a_person,
    names_an_answer,
)
from hf_clsp.sources.own_columns import own_classes

_FORMAT = {
    *(CANDIDATES, ours.ORIGINAL_CANDIDATES, ours.LABEL, ours.EMBEDDING, ours.FEATURES, ours.SPLIT, ours.SOURCE_ROW),
    *(*ours.RESOLVED_COLUMNS, ours.CHECKED_LABEL, ours.AUDIT_DRAWN),
}
# A lone column of labels or scores gives its name to its voter, and names nobody.
_NOBODY = {
    *(*ANSWER_NAMES, *(f"{name}s" for name in ANSWER_NAMES), *SCORE_NAMES, *SCORES_NAMES, *MODEL_NAMES),
    *(*ours.CANDIDATES_NAMES, *ours.LABEL_NAMES, *ours.LOOSE_LABEL_NAMES, "prediction", "predictions"),
    ours.GIVEN_VOTER,
}
_DONE_BY = re.compile(r"(^|_)(turker|contributor|reviewer|(labell?ed|annotated|reviewed|checked|completed)_by)")
# These may also describe an item, as the city of a restaurant does.
_PERSONAL_NAME = re.compile(
    r"(^|_)(e_?mail|mail|ip|ipv\d|ipaddress|phone|address|city|town|region|country|location|zip|postcode|postal|"
    r"lat|latitude|lon|lng|longitude|timezone|age|gender|sex|birth\w*|nationality|ethnicity|education|name|surname|"
    r"username|login|user|pid|session|browser|device)(_|\d|$)"
)
_ADDRESS = r"[^@\s]+@[^@\s]+\.[^@\s]+|(\d{1,3}\.){3}\d{1,3}|([0-9a-fA-F]{0,4}:){3,7}[0-9a-fA-F]{1,4}"
# A column follows the voter if one voter's rows differ in it at most this share as often as any two rows do.
_MOST_CHANGES = 0.25
_FEWEST_CHANGES_BY_CHANCE = 3
_KEY_IN_TEXT = re.compile(r"""["']([^"']+)["']\s*:""")
_TEXTS_READ_FOR_KEYS = 1000


@dataclass(frozen=True)
class People:
    # In the order of their first votes.
    names: list[str]
    # Columns that each hold one voter's answers, and have that voter's name.
    own_columns: list[str]
    # Those that are about the voters and their work, and not about the item.
    columns: list[str]
    # Those among them that only say who gave each vote.
    name_columns: list[str]


def may_name_people(schema: pa.Schema) -> bool:
    """Whether the rows are worth reading for `find_people`."""
    names = [name for field in schema if field.name not in _FORMAT for name in (field.name, *_keys_in(field.type))]
    return any(_is_named_for_people(name) or names_an_answer(name) for name in names)


def find_people(splits: Splits) -> People:
    """`splits` are in the dataset format."""
    surveys = [_Survey(dataset, splits) for dataset in splits.values()]
    voters = [name for survey in surveys if survey.votes for name in survey.votes.voter_names]
    names = [*voters, *surveys[0].voters_own_columns]
    models = {each["voter"] for each in voting_models(provenance_of(splits))}
    names = [name for name in dict.fromkeys(names) if name and name not in models and plain_name(name) not in _NOBODY]
    found = {name for survey in surveys for name in survey.columns_about(names)}
    columns = [name for name in surveys[0].dataset.column_names if name in found]
    train = surveys[0]
    return People(names, train.voters_own_columns, columns, list(filter(train.is_plain_source_of_votes, columns)))


def _is_named_for_people(name: str) -> bool:
    is_person = names_a_person(name) or bool(_DONE_BY.search(plain_name(name)))
    return (is_person and not names_an_answer(name)) or bool(re.search(r"\w@[\w-]+\.\w", name))


class _Survey:
    """Of one split. In doubt a column is about the people: one too many costs a flag, and one too few is a leak."""

    def __init__(self, dataset: Dataset, splits: Splits) -> None:
        provenance = provenance_of(splits)
        self.dataset, candidates = dataset, provenance.get("candidates", {})
        self.votes: Votes | None = read_votes(dataset) if own_classes(dataset, CANDIDATE_VOTES) else None
        self._voters = set(self.votes.voter_names) if self.votes else set()
        # The columns that the votes were read from. Without a record of them, those that have a voter's name.
        read = candidates.get("columns") or [name for name in dataset.column_names if name in self._voters]
        self._read = [name for name in read if name in dataset.column_names and name not in (*_FORMAT, CANDIDATE_VOTES)]
        self._bookkeeping = provenance.get("source", {}).get("label_columns", ()) if "tool" in candidates else ()
        self._embedded = provenance.get("embedding", {}).get("column")
        self._classes = set(class_names(dataset, CANDIDATES) or ()) if CANDIDATES in dataset.column_names else set()

    def columns_about(self, names: list[str]) -> Iterator[str]:
        for name in self.dataset.column_names:
            is_format = name in _FORMAT or (name == CANDIDATE_VOTES and self.votes is not None)
            if not (is_format or self._is_the_item(name)) and self._is_about(name, names):
                yield name

    def is_plain_source_of_votes(self, name: str) -> bool:
        """Objects may hold anything beside the vote."""
        if name not in self._read or _keys_in(column_type(self.dataset, name)):
            return False
        return not pc.any(pc.match_substring(self._texts(name), "{")).as_py()

    @cached_property
    def voters_own_columns(self) -> list[str]:
        """Where each voter has a column, also those of voters who gave no vote."""
        if self._voters.isdisjoint(self._read):
            return []
        return [
            name
            for name in self._read
            if name in self._voters or not (name in self._classes or holds_fractions(self.dataset, name))
        ]

    def _is_about(self, name: str, names: list[str]) -> bool:
        if name in self._read:
            is_answers = name in self.voters_own_columns or not (
                self._says_who_voted(name) or self._holds_addresses(name)
            )
            return bool(names) and not (is_answers and self.is_plain_source_of_votes(name))
        return (
            _is_named_for_people(name)
            or (name in self._bookkeeping and plain_name(name) not in ours.LABEL_NAMES)
            or self._has_a_value_for_each_vote(name)
            or self._follows_the_voter(name)
            or self._mentions(name, names)
            or self._is_personal(name)
        )

    def _is_the_item(self, name: str) -> bool:
        """Its id, text or picture."""
        kind = column_type(self.dataset, name)
        if name == self._embedded or "bytes" in _keys_in(kind):
            return True
        if not can_spell_classes(kind) or name in self.voters_own_columns:
            return False
        if plain_name(name) in (*ITEM_NAMES, *ours.TEXT_NAMES, ours.FILE_NAME):
            return True
        # A table with a row per vote names its item first.
        return name in self._read[:1] and self._has_rows_of_votes and not self._holds_addresses(name)

    @cached_property
    def _has_rows_of_votes(self) -> bool:
        """Then the voter's column and the answer's have both become lists."""
        return sum(is_list_type(column_type(self.dataset, name)) for name in self._read) > 1

    def _says_who_voted(self, name: str) -> bool:
        if plain_name(name).removesuffix("s") in VOTER_NAMES:
            return True
        values = set(self._parts(name, with_numbers=True).to_pylist())
        return not (values <= self._classes or values.isdisjoint(self._voters))

    def _has_a_value_for_each_vote(self, name: str) -> bool:
        """That is what becomes of a column that differs between the votes on one item."""
        sizes = self._sizes(name)
        return bool(sizes.max() > 1) and any(np.array_equal(sizes, each) for each in self._sizes_of_votes)

    @cached_property
    def _sizes_of_votes(self) -> list[np.ndarray]:
        """Rejected answers are in the source's lists, and not among the votes."""
        stored = [CANDIDATE_VOTES] if self.votes is not None else []
        return [
            self._sizes(name)
            for name in (*stored, *self._read, *filter(_is_named_for_people, self.dataset.column_names))
        ]

    def _sizes(self, name: str) -> np.ndarray:
        column = arrow_column(self.dataset, name)
        # An exported table spells a list as `a|b`.
        column = pc.split_pattern(column, "|") if is_text(column.type) else column
        is_list = is_list_type(column.type)
        return np.asarray(pc.list_value_length(column).fill_null(0)) if is_list else np.ones(len(column), int)

    def _follows_the_voter(self, name: str) -> bool:
        """Each voter has one value in nearly all their rows, and chance does not explain it."""
        column, votes = arrow_column(self.dataset, name), self.votes
        if votes is None or len(self._voters) < 2:
            return False
        if not can_spell_classes(column.type):
            if is_list_type(column.type) and pa.types.is_floating(column.type.value_type):
                return False
            # Of an object, a list or a date, an item keeps what the row of its first vote had.
            column = pa.chunked_array(
                [[repr(each) if each else None for each in column.to_pylist()]], pa.large_string()
            )
            votes = votes.keep(np.diff(votes.rows, prepend=-1) > 0)
        if len(distinct := pc.unique(column).drop_null()) < 2:
            return False
        values = np.asarray(pc.index_in(column, distinct).fill_null(-1))[votes.rows]
        places = np.random.default_rng(0).permutation(np.flatnonzero((values >= 0) & (votes.voters != NO_VOTER)))
        places = places[np.argsort(votes.voters[places], kind="stable")]
        # Random pairs of one voter's rows.
        is_pair = (np.diff(votes.voters[places]) == 0) & (np.diff(votes.rows[places]) != 0)
        changes = np.count_nonzero(np.diff(values[places])[is_pair])
        by_chance = is_pair.sum() * (1 - np.sum((np.bincount(values[places]) / max(len(places), 1)) ** 2))
        return bool(by_chance >= _FEWEST_CHANGES_BY_CHANCE and changes <= _MOST_CHANGES * by_chance)

    def _mentions(self, name: str, names: list[str]) -> bool:
        """In its name, its keys or its cells. A number or a class's name is no sign of a person."""
        words = [each for each in names if each not in self._classes and any(map(str.isalpha, each))]
        headings = pa.array([name, *self._keys(name)])
        return bool(words) and bool(
            mentions(headings, [each for each in words if len(each) > 1]).any()
            or mentions(self._texts(name), list(filter(is_unmistakable, words))).any()
            or pc.any(pc.is_in(self._parts(name), pa.array(words, pa.large_string()))).as_py()
        )

    def _is_personal(self, name: str) -> bool:
        keys = self._keys(name)
        if any(_is_named_for_people(key) or plain_name(key) in VOTER_NAMES for key in keys):
            return True
        if self._is_shared_by_the_voters(name):
            return False
        return any(_PERSONAL_NAME.search(plain_name(each)) for each in (name, *keys)) or self._holds_addresses(name)

    def _holds_addresses(self, name: str) -> bool:
        return bool(pc.any(pc.match_substring_regex(self._parts(name), f"^({_ADDRESS})$")).as_py())

    def _is_shared_by_the_voters(self, name: str) -> bool:
        """Whether several voters have this one value for their item, or no row says who voted."""
        if self.voters_own_columns and len(self._voters) == 1:
            return True
        if self.votes is None or not self._voters:
            return not any(map(_is_named_for_people, self.dataset.column_names))
        column = arrow_column(self.dataset, name)
        if not can_spell_classes(column.type) or re.search(r"\d", name) or self._sizes(name).max() > 1:
            return False
        is_varied = len(pc.unique(column)) > 1 and 2 * column.null_count < len(column)
        has_several = np.median(np.bincount(self.votes.rows, minlength=len(column))) > 1
        return bool(self.voters_own_columns or (is_varied and has_several))

    def _keys(self, name: str) -> set[str]:
        """Those of its objects, which may be spelled as text."""
        texts = self._texts(name)
        objects = texts.filter(pc.match_substring_regex(texts, r"^[\s\[]*\{"))[:_TEXTS_READ_FOR_KEYS].to_pylist()
        return {*_keys_in(column_type(self.dataset, name)), *_KEY_IN_TEXT.findall(" ".join(objects))}

    def _texts(self, name: str, *, with_numbers: bool = False) -> pa.Array:
        """The distinct ones, at any depth."""
        feature = self.dataset.info.features[name]
        if isinstance(inner := getattr(feature, "feature", feature), ClassLabel):
            return pa.array(inner.names, pa.large_string())
        leaves = [
            pc.unique(leaf).cast(pa.large_string())
            for leaf in _leaves(arrow_column(self.dataset, name))
            if is_text(leaf.type) or (with_numbers and is_number(leaf.type))
        ]
        return pa.concat_arrays([pa.array([], pa.large_string()), *leaves]).drop_null()

    def _parts(self, name: str, *, with_numbers: bool = False) -> pa.Array:
        """Those texts, and their pieces where they spell a list or an object."""
        texts = self._texts(name, with_numbers=with_numbers)
        pieces = pc.list_flatten(pc.split_pattern_regex(texts, r"""[|,;"'\[\]{}]"""))
        return pc.unique(pc.utf8_trim_whitespace(pa.concat_arrays([texts, pieces])))


def _leaves(column: pa.ChunkedArray) -> Iterator[pa.ChunkedArray]:
    if isinstance(column.type, pa.BaseExtensionType):
        yield from _leaves(pa.chunked_array([chunk.storage for chunk in column.chunks], column.type.storage_type))
    elif is_list_type(column.type):
        yield from _leaves(pc.list_flatten(column))
    elif pa.types.is_struct(column.type):
        for field in column.flatten():
            yield from _leaves(field)
    else:
        yield column.cast(pa.large_string()) if column.type == pa.string_view() else column


def _keys_in(kind: pa.DataType) -> list[str]:
    """Of the objects in a column, at any depth."""
    fields = [kind.field(place) for place in range(kind.num_fields)]
    own = [field.name for field in fields] if pa.types.is_struct(kind) else []
    return own + [key for field in fields for key in _keys_in(field.type)]
