"""Read the labels of one split, and turn a table with a row per vote into one with a row per item."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from datasets import Dataset, List

from hf_clsp.core.arrow_types import is_text
from hf_clsp.core.columns import CHECKED_LABEL, LABEL, SOURCE_ROW, find_column, plain_name
from hf_clsp.core.digests import digest
from hf_clsp.core.errors import PLACE, InputError, cell
from hf_clsp.core.votes import NO_VOTER
from hf_clsp.dataset.internals import fingerprint_of
from hf_clsp.dataset.tables import arrow_column, column_type, one_column, set_aside, with_columns
from hf_clsp.runtime.messages import logger
from hf_clsp.sources.labels import Labels, can_spell_classes, read_single_labels
from hf_clsp.sources.names import MODEL_NAMES
from hf_clsp.sources.own_columns import own_classes
from hf_clsp.sources.roles.decision import NAMED, Decision
from hf_clsp.sources.sense import without_summaries
from hf_clsp.sources.ways.way import Context, Role, Way


def item_of_each_row(dataset: Dataset, keys: Sequence[str], split: str) -> np.ndarray:
    """Items are numbered in order of first appearance. Several columns may name one together."""
    columns = [arrow_column(dataset, name) for name in keys]
    if (nameless := np.flatnonzero(np.all([column.is_null(nan_is_null=True) for column in columns], axis=0))).size:
        raise InputError(f"{cell(keys[0], split, nameless[0])} names no item. Fill it in or drop the row.")
    items = _key_codes(columns[0])
    for column in columns[1:]:
        items = _joined(items, _key_codes(column))
    return items


def _one_row_per_item(dataset: Dataset, items: np.ndarray, keys: Sequence[str], lists: Sequence[str]) -> Dataset:
    """The columns in `lists`, and those that vary within an item, become lists."""
    order = np.argsort(items, kind="stable")
    offsets = np.searchsorted(items[order], np.arange(items.max() + 2))
    first, gathered = order[offsets[:-1]], []
    for name, feature in dataset.info.features.items():
        if name in (*keys, PLACE) or not (name in lists or can_spell_classes(column_type(dataset, name))):
            continue
        column = arrow_column(dataset, name)
        source = None if name in lists else _row_that_has_it(column, items, first)
        if source is None:
            values = pa.ListArray.from_arrays(offsets, column.take(order).combine_chunks())
            gathered.append(one_column(name, values, List(feature)))
        elif (source != first).any():
            gathered.append(one_column(name, column.take(source), feature))
    return with_columns(_only(dataset, first), *gathered)


def _only(dataset: Dataset, rows: np.ndarray) -> Dataset:
    """`rows` ascend. `select` would later copy them one by one, which is worth it only to leave pictures on disk."""
    if "binary" in str(dataset.data.schema.types):
        return dataset.select(rows, keep_in_memory=True)
    is_kept = pa.array(np.bincount(rows, minlength=len(dataset)) > 0)
    table = pa.table({name: arrow_column(dataset, name).filter(is_kept) for name in dataset.column_names})
    return Dataset(table, dataset.info.copy(), dataset.split, fingerprint=digest(fingerprint_of(dataset), rows))


def _row_that_has_it(column: pa.ChunkedArray, items: np.ndarray, first: np.ndarray) -> np.ndarray | None:
    """An item's text is often written on just one of its rows. None if an item has two different values."""
    filled, source = np.flatnonzero(np.asarray(column.is_valid())), first.copy()
    source[items[filled[::-1]]] = filled[::-1]
    codes = _codes(column) if len(filled) else items
    return None if (codes[filled] != codes[source[items[filled]]]).any() else source


def _key_codes(column: pa.ChunkedArray) -> np.ndarray:
    """Texts that differ only in their spaces name one item."""
    if not is_text(column.type):
        return _codes(column)
    spaced = pc.utf8_trim_whitespace(pc.replace_substring_regex(pc.unique(column), r"[\s\x{a0}]+", " "))
    return _codes(spaced)[_codes(column)]


def _codes(column: pa.Array | pa.ChunkedArray) -> np.ndarray:
    return np.asarray(pc.index_in(column, pc.unique(column)).fill_null(0))


@dataclass(frozen=True)
class Gathered:
    """One split with a row for each item, and its labels as they are spelled."""

    dataset: Dataset
    # Empty for a held-out split that gives no sets.
    given: list[Labels]
    original: Labels | None
    exported_votes: Labels | None
    truth: Labels | None
    checked: Labels | None


def read_truth(dataset: Dataset, split: str, decision: Decision, classes: list[str] | None) -> Labels | None:
    if decision.truth is None or (name := find_column(decision.truth.column, dataset.info.features)) is None:
        return None
    is_taken = decision.truth.why != NAMED and name in decision.columns_in(dataset, split)
    return None if is_taken else read_single_labels(dataset, name, split, classes or ())


def gather(dataset: Dataset, decision: Decision, truth: Labels | None, context: Context) -> Gathered:
    split, ways = context.split, decision.ways_in(dataset, context.split)
    exported = _read_beside(decision.exported_votes, dataset, context)
    if exported:
        # Votes spell each class whole, which settles whether a space in a set separates two.
        context = replace(context, true_names={*context.true_names, *map(str, exported.spellings)})
    given = [without_summaries(_counted(way, dataset, decision, context)) for way in ways]
    original = _read_beside(decision.original, dataset, context)
    checked = _read_checked(dataset, decision, context)
    taken = [name for way in ways for name in way.columns]
    if ways and decision.item:
        keys = [each.column for each in decision.item]
        items = item_of_each_row(dataset, keys, split)
        lists = [*taken, *([decision.voter.column] if decision.voter else [])]
        given = _each_vote_once([labels.moved(items) for labels in given], dataset, items, decision)
        if decision.has_repeated_tasks:
            lists = [name for name in taken if not can_spell_classes(column_type(dataset, name))]
        dataset = _one_row_per_item(dataset, items, keys, lists)
        truth, checked = (labels and labels.moved(items) for labels in (truth, checked))
    if (label := find_column(LABEL, taken)) and not (truth and truth.column == label):
        new_name = decision.new_name_of_label
        dataset = (set_aside(dataset, new_name) if new_name in dataset.info.features else dataset).rename_column(
            label, new_name
        )
    return Gathered(dataset, given, original, exported, truth, checked)


def _read_beside(way: Way | None, dataset: Dataset, context: Context) -> Labels | None:
    return way.read(dataset, context) if way and way.columns[0] in dataset.info.features else None


def _counted(way: Way, dataset: Dataset, decision: Decision, context: Context) -> Labels:
    """With the voter that each row names, and without the rows whose status says that they do not count."""
    labels = way.read(dataset, context)
    if decision.voter and (way.role != Role.SCORES or labels.voters is None or len(decision.ways) == 1):
        labels = labels.by_each(arrow_column(dataset, decision.voter.column), labels.rows)
    statuses = [status.counts(dataset) for status in decision.statuses if status.column in dataset.info.features]
    if not statuses or (counts := np.all(statuses, axis=0)).all():
        return labels
    logger.info(f"Cancelled, rejected or ignored answers, which are no votes: {np.count_nonzero(~counts):,}.")
    return labels.keep(counts[labels.rows])


def _each_vote_once(given: list[Labels], dataset: Dataset, items: np.ndarray, decision: Decision) -> list[Labels]:
    """Exports overlap. A model, though, may be asked several times and answer alike."""
    if decision.has_repeated_tasks:
        versions = items
    elif decision.voter and plain_name(decision.voter.column) not in MODEL_NAMES:
        # Another time or id shows that the voter did answer again.
        versions = items
        for name in dataset.column_names:
            if name not in (PLACE, SOURCE_ROW) and can_spell_classes(column_type(dataset, name)):
                versions = _joined(versions, _codes(arrow_column(dataset, name)))
            if versions.max() + 1 == len(dataset):
                return given
    else:
        return given
    once = [_first_copies(labels, versions) for labels in given]
    if repeats := sum(len(labels.rows) for labels in given) - sum(len(labels.rows) for labels in once):
        logger.warning(f"Votes that appear twice, and are counted once: {repeats:,}.")
    return once


def _first_copies(labels: Labels, versions: np.ndarray) -> Labels:
    if labels.origins is None or not len(labels.rows):
        return labels
    voters = np.full(len(labels.rows), NO_VOTER) if labels.voters is None else labels.voters
    keys = _joined(_joined(versions[labels.origins], voters - NO_VOTER), labels.codes)
    first = np.unique(keys, return_index=True)[1][keys]
    return labels.keep(labels.origins == labels.origins[first])


def _joined(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """A number for each distinct pair, in order of first appearance."""
    return _codes(pa.array(first.astype(np.int64) * (int(second.max()) + 1) + second))


def _read_checked(dataset: Dataset, decision: Decision, context: Context) -> Labels | None:
    """A column of the user's own. One in the dataset format needs no reading."""
    name = decision.checked
    if name is None or name not in dataset.info.features or own_classes(dataset, CHECKED_LABEL):
        return None
    is_simple = can_spell_classes(column_type(dataset, name))
    return read_single_labels(dataset, name, context.split, context.classes or ()) if is_simple else None
