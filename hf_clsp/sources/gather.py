"""Read the labels of one split, as the decision says, and bring its rows to one for each item."""

from dataclasses import dataclass

import numpy as np
from datasets import Dataset

from hf_clsp.core.columns import CHECKED_LABEL, LABEL, find_column
from hf_clsp.plumbing.progress import notify
from hf_clsp.plumbing.tables import arrow_column, column_type, set_aside
from hf_clsp.sources.items import item_of_each_row, one_row_per_item
from hf_clsp.sources.labels import Labels, can_spell_classes, read_single_labels
from hf_clsp.sources.own_columns import own_classes
from hf_clsp.sources.roles.decision import NAMED, Decision
from hf_clsp.sources.ways.way import Context, Role, Way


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
    given = [_counted(way, dataset, decision, context) for way in ways]
    original, exported = (
        way.read(dataset, context) if way and way.columns[0] in dataset.info.features else None
        for way in (decision.original, decision.exported_votes)
    )
    checked = _read_checked(dataset, decision, context)
    taken = [name for way in ways for name in way.columns]
    if ways and decision.item:
        keys = [each.column for each in decision.item]
        items = item_of_each_row(dataset, keys, split)
        lists = [*taken, *([decision.voter.column] if decision.voter else [])]
        dataset, given = one_row_per_item(dataset, items, keys, lists), [labels.moved(items) for labels in given]
        truth, checked = (labels and labels.moved(items) for labels in (truth, checked))
    if (label := find_column(LABEL, taken)) and not (truth and truth.column == label):
        spare = decision.spare_name
        dataset = (set_aside(dataset, spare) if spare in dataset.info.features else dataset).rename_column(label, spare)
    return Gathered(dataset, given, original, exported, truth, checked)


def _counted(way: Way, dataset: Dataset, decision: Decision, context: Context) -> Labels:
    """With the voter that each row names, and without the rows whose status says that they do not count."""
    labels = way.read(dataset, context)
    if decision.voter and (way.role != Role.SCORES or labels.voters is None or len(decision.ways) == 1):
        labels = labels.by_each(arrow_column(dataset, decision.voter.column), labels.rows)
    statuses = [status.counts(dataset) for status in decision.statuses if status.column in dataset.info.features]
    if not statuses or (counts := np.all(statuses, axis=0)).all():
        return labels
    notify(f"Cancelled, rejected or ignored answers, which are no votes: {np.count_nonzero(~counts):,}.")
    return labels.keep(counts[labels.rows])


def _read_checked(dataset: Dataset, decision: Decision, context: Context) -> Labels | None:
    """A column of the user's own. One in the dataset format needs no reading."""
    name = decision.checked
    if name is None or name not in dataset.info.features or own_classes(dataset, CHECKED_LABEL):
        return None
    is_simple = can_spell_classes(column_type(dataset, name))
    return read_single_labels(dataset, name, context.split, context.classes or ()) if is_simple else None
