"""Sets from annotators' votes. An item's set is every label that anyone gave it."""

import re
from collections import Counter
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from datasets import ClassLabel, Dataset, List, Value

from hf_clsp.core.candidates import is_list_type, row_of_each, unpack_lists
from hf_clsp.core.columns import (
    CANDIDATES,
    EMBEDDING,
    FEATURES,
    TRAIN,
    find_column,
    first_column,
    plain_name,
    require_column,
)
from hf_clsp.core.errors import InputError, cell, listing, option
from hf_clsp.core.names import fold, is_placeholder, tidy
from hf_clsp.plumbing.progress import notify
from hf_clsp.plumbing.tables import (
    Splits,
    arrow_column,
    class_names,
    column_type,
    is_text,
    one_column,
    with_columns,
    without_columns,
)
from hf_clsp.sources.classes import choose_classes
from hf_clsp.sources.labels import can_spell_classes, read_candidates
from hf_clsp.sources.options import ANNOTATOR_NAMES, ANSWER_NAMES, ITEM_NAMES, SourceOptions
from hf_clsp.sources.sets.columns import find_all, open_columns, truth_column, with_sets
from hf_clsp.sources.source import PLACE

_VOTE_COLUMN = re.compile(r"(annotat|worker|rater|coder|labell?er|judge|vote|expert|reader|answer|ann_?\d|label_?\d).*")


@dataclass(frozen=True)
class LongVotes:
    """The columns of a table with one row per item and annotator."""

    item: str
    annotator: str | None
    answer: str


def find_long_votes(dataset: Dataset, options: SourceOptions) -> LongVotes | None:
    """Such a table has a column of answers, and items that repeat or an annotator on each row."""
    columns = [name for name in dataset.column_names if can_spell_classes(column_type(dataset, name)) and name != PLACE]
    if options.vote_columns is not None or not columns:
        return None
    annotator = first_column(ANNOTATOR_NAMES, columns)
    others = [name for name in columns if name != options.label_column]
    answer = (
        find_column(options.candidates_column, columns)
        if options.candidates_column
        else first_column(ANSWER_NAMES, others)
    )
    if options.item_column is not None:
        item = require_column(options.item_column, columns, "item_column")
        answer = answer or require_column(options.candidates_column or "answer", columns, "candidates_column")
        return LongVotes(item, annotator, answer)
    rest = [name for name in columns if name not in (annotator, answer)]
    named = [found for name in ITEM_NAMES if (found := find_column(name, rest))]
    repeating = [name for name in named or rest[:1] if len(pc.unique(arrow_column(dataset, name))) < len(dataset)]
    # Without --votes, a table whose items never repeat is just one that notes who labelled each row.
    if answer is None or not ((repeating and (named or options.votes)) or (annotator and named and options.votes)):
        return None
    return LongVotes((repeating or named)[0], annotator, answer)


def sets_from_vote_rows(
    splits: Splits, long: LongVotes, options: SourceOptions, classes: list[str] | None
) -> tuple[Splits, list[str]]:
    """One row per item, in order of first appearance. Columns that vary within an item become lists."""
    notify(f"Each row is read as a vote: {long.answer!r} for the item in {long.item!r}. --item-column names another.")
    grouped = {}
    for split, dataset in splits.items():
        if (
            found := find_all([long.item, long.answer], dataset, split)
            if split == TRAIN or find_column(long.answer, dataset.column_names)
            else None
        ) is None:
            grouped[split] = dataset
            continue
        if classes:
            # Checked before grouping, while an unknown label's own row can still be named.
            votes = read_candidates(dataset, found[1], split, classes, (), options.separator)
            choose_classes([votes], classes, options.count_from).numbers_of(votes)
        grouped[split] = _group(dataset, split, found[0], found[1], long.annotator, options)
    return grouped, [name for name in (long.item, long.annotator, long.answer) if name]


def sets_from_vote_columns(splits: Splits, options: SourceOptions) -> tuple[Splits, list[str]]:
    """One column per annotator, or one column with a list of votes. Also returns those columns."""
    train = splits[TRAIN]
    named = options.vote_columns or ([options.candidates_column] if options.candidates_column else None)
    columns = [
        require_column(name, train.column_names, "vote_columns") for name in named or _vote_columns(train, options)
    ]

    def convert(split: str, dataset: Dataset) -> Dataset:
        present = [found for name in columns if (found := find_column(name, dataset.column_names))]
        votes = [_votes_in(dataset, name, options.separator) for name in present]
        return _with_union(dataset, votes, class_names(train, columns[0])) if present else dataset

    return {split: convert(split, dataset) for split, dataset in splits.items()}, columns


def _vote_columns(dataset: Dataset, options: SourceOptions) -> list[str]:
    """Those called `annotator_1` and the like; or else those that draw on the same few labels as one another."""
    columns = [name for name in open_columns(dataset, options) if name not in (EMBEDDING, FEATURES)]
    found = [name for name in columns if _VOTE_COLUMN.fullmatch(plain_name(name))]
    if not found:
        simple = [name for name in columns if can_spell_classes(column_type(dataset, name))]
        words = {name: _sample_words(arrow_column(dataset, name)) for name in simple}
        users = Counter(word for sample in words.values() for word in set(sample))
        found = [
            name for name, sample in words.items() if 2 * sum(users[word] > 1 for word in sample) >= len(sample) > 0
        ]
        kinds = {all(word.lstrip("-").isdecimal() for word in words[name]) for name in found}
        found = found if len(kinds) == 1 and len(found) > 1 else []
    if not found:
        raise InputError(
            f"Cannot tell where the votes are among the columns {listing(columns)}. For a column per annotator give "
            f"{option('vote_columns')}; for a row per vote, --item-column and --candidates-column."
        )
    notify(f"The votes are read from {listing(found)}. --vote-columns names others.")
    return found


def _sample_words(column: pa.ChunkedArray) -> list[str]:
    words = [tidy(str(value)) for value in column.drop_null().slice(0, 5000).to_pylist()]
    words = [fold(word) for word in words if not is_placeholder(word)]
    return [] if any(re.fullmatch(r"-?\d*\.\d+", word) for word in words) else words


def _votes_in(dataset: Dataset, name: str, separator: str | None) -> tuple[np.ndarray, pa.Array]:
    """The row and the text of each vote in a column. A vote may name several labels, as `cat|dog` does."""
    column = arrow_column(dataset, name)
    if is_text(column.type):
        column = pc.split_pattern_regex(column, re.escape(separator) if separator else "[|;]")
    sizes, values = unpack_lists(column) if is_list_type(column.type) else (np.ones(len(column), dtype=int), column)
    texts = values.cast(pa.string()).combine_chunks()
    given = np.asarray(pc.invert(pc.is_in(pc.utf8_trim_whitespace(texts), pa.array(["-1", "-1.0", "", None]))))
    texts, rows = texts.filter(given), row_of_each(sizes)[given]
    names = class_names(dataset, name)
    return rows, pa.array(names).take(texts.cast(pa.int64())) if names else texts


def _with_union(dataset: Dataset, votes: list[tuple[np.ndarray, pa.Array]], classes: list[str] | None) -> Dataset:
    table = pa.table(
        {"row": np.concatenate([rows for rows, _ in votes]), "vote": pa.concat_arrays([texts for _, texts in votes])}
    )
    # Without repeats, three votes of 0 or 1 cannot be mistaken for a mask.
    table = (
        table.group_by(["row", "vote"], use_threads=False)
        .aggregate([])
        .sort_by([("row", "ascending"), ("vote", "ascending")])
    )
    offsets = np.searchsorted(np.asarray(table["row"]), np.arange(len(dataset) + 1))
    values, feature = table["vote"].combine_chunks(), Value("string")
    if classes and pc.all(pc.is_in(values, pa.array(classes)), min_count=0).as_py():
        values, feature = pc.index_in(values, pa.array(classes)), ClassLabel(names=classes)
    return with_sets(dataset, one_column(CANDIDATES, pa.ListArray.from_arrays(offsets, values), List(feature)))


def _group(
    dataset: Dataset, split: str, item: str, answer: str, annotator: str | None, options: SourceOptions
) -> Dataset:
    items = arrow_column(dataset, item)
    if items.null_count:
        raise InputError(
            f"{cell(item, split, pc.index(items.is_null(), True).as_py())} names no item. Fill it in or drop the row."
        )
    items = pc.utf8_trim_whitespace(items) if is_text(items.type) else items
    group = np.asarray(pc.index_in(items, pc.unique(items)), dtype=np.int64)
    order = np.argsort(group, kind="stable")
    offsets = np.searchsorted(group[order], np.arange(group.max() + 2))
    first, truth = order[offsets[:-1]], truth_column(without_columns(dataset, answer), options)

    gathered = []
    for name in dataset.column_names:
        column, feature = arrow_column(dataset, name), dataset.features[name]
        if name in (item, PLACE) or not can_spell_classes(column.type):
            continue
        # An item's text or true label is often written on just one of its rows.
        filled = np.flatnonzero(np.asarray(column.is_valid()))
        source = first.copy()
        source[group[filled[::-1]]] = filled[::-1]
        differs = (
            filled[np.asarray(pc.not_equal(column.take(filled), column.take(source[group[filled]])), dtype=bool)]
            if len(filled)
            else filled
        )
        if name == truth and differs.size:
            raise InputError(
                f"{cell(name, split, differs[0])} gives its item another true label than an earlier row. Correct one."
            )
        if differs.size or name in (answer, annotator):
            lists = pa.ListArray.from_arrays(offsets, column.take(order).combine_chunks())
            # `label` is kept for the truth.
            gathered.append(
                one_column(
                    "votes" if name == answer and truth_column(dataset.select_columns(name), options) else name,
                    lists,
                    List(feature),
                )
            )
        else:
            gathered.append(one_column(name, column.take(source), feature))
    rows, texts = _votes_in(dataset, answer, options.separator)
    per_item = with_columns(without_columns(dataset, answer).select(first, keep_in_memory=True), *gathered)
    return _with_union(per_item, [(group[rows], texts)], class_names(dataset, answer))
