"""Each class's group, for hierarchical sets."""

import numpy as np
import pyarrow.compute as pc
from datasets import Dataset

from hf_clsp.core.columns import TRAIN, choose_column
from hf_clsp.core.errors import InputError, cell, listing, option
from hf_clsp.dataset.tables import arrow_column

# CIFAR-100's coarse label for each fine one. A sample of its rows may not show every class.
_CIFAR100_GROUPS = np.fromstring(
    "4 1 14 8 0 6 7 7 18 3 3 14 9 18 7 11 3 9 7 11 6 11 5 10 7 6 13 15 3 15 0 11 1 10 12 14 16 9 11 5 5 19 8 8 15 13 "
    "14 17 18 10 16 4 17 4 2 0 17 4 18 17 10 3 2 12 12 16 12 1 9 19 2 10 0 1 16 12 9 13 15 13 16 19 2 4 6 19 5 5 8 19 "
    "18 1 2 15 6 0 17 8 14 13",
    dtype=np.int64,
    sep=" ",
)


def group_of_each_class(train: Dataset, labels: np.ndarray, classes: list[str], named: str | None) -> np.ndarray:
    """From the rows' coarse labels. A class that no row has is in a group of its own."""
    is_cifar100 = len(classes) == len(_CIFAR100_GROUPS) and classes[:2] == ["apple", "aquarium_fish"]
    name = choose_column(named, ("coarse_label", "superclass"), train.column_names, "group_column")
    if name is None:
        if is_cifar100:
            return _CIFAR100_GROUPS
        raise InputError(
            "Hierarchical sets need each row's group of classes, and there is no column 'coarse_label'. "
            f"Give {option('group_column')} one of {listing(train.column_names)}."
        )
    column = arrow_column(train, name)
    if column.null_count:
        raise InputError(f"{cell(name, TRAIN, pc.index(column.is_null(), True).as_py())} has no group. Fill it in.")
    if is_cifar100 and np.array_equal(np.asarray(column), _CIFAR100_GROUPS[labels]):
        return _CIFAR100_GROUPS
    of_row = np.asarray(pc.index_in(column, pc.unique(column)))
    groups = -1 - np.arange(len(classes))
    groups[labels[::-1]] = of_row[::-1]
    if (torn := np.flatnonzero(groups[labels] != of_row)).size:
        raise InputError(
            f"{cell(name, TRAIN, torn[0])} puts class {classes[labels[torn[0]]]!r} in a second group, "
            f"{column[torn[0]].as_py()!r}. A class belongs to one group."
        )
    return groups
