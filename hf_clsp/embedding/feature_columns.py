"""Which numeric columns are features. An id or a label never is."""

import re
from collections.abc import Collection, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from datasets import Dataset

from hf_clsp.core.arrow_types import is_list_type
from hf_clsp.core.columns import (
    AUDIT_DRAWN,
    CANDIDATES,
    FEATURES,
    LABEL,
    LABEL_NAMES,
    LOOSE_LABEL_NAMES,
    RESOLVED_COLUMNS,
    SOURCE_ROW,
    find_column,
    plain_name,
    require_column,
)
from hf_clsp.core.errors import InputError, listing
from hf_clsp.dataset.label_copies import LabelCopies
from hf_clsp.dataset.tables import arrow_column, class_names, column_type, holds_fractions, holds_numbers, is_id_column
from hf_clsp.runtime.messages import logger

_IDS, _LABELS, _COPIES = "ids", "labels", "copies of the labels"
_LABEL_WORD = "labels?|class|target|truth|candidates?|majority|consensus"
# `coarse_label`, `class_2` and `label_encoded` are labels by their names alone.
_LABEL_NAME = re.compile(
    rf"(.*_)?({_LABEL_WORD})_?(\d+|true|pred|code|encoded|enc|int|num|number|index|vote)?"
    r"|y(_(true|pred|hat|train|test|val))?|true_y|gt|fold|split"
)
# These also end the names of measurements, such as `refractive_index` and `atomic_number`.
_MAY_BE_MEASUREMENT = re.compile(r".+_(index|number)")


def find_feature_columns(dataset: Dataset, named: Sequence[str] | None, spell_labels: Collection[str]) -> list[str]:
    """The columns that the user named, or else all numeric ones that are neither ids nor labels."""
    if named is not None:
        columns = [require_column(name, dataset.column_names, "feature_columns") for name in named]
        if labels := [name for name in columns if name in spell_labels or class_names(dataset, name)]:
            raise InputError(f"The columns {listing(labels)} hold labels, and cannot be features. Leave them out.")
        return columns
    if (whole := find_column(FEATURES, dataset.column_names)) and is_list_type(column_type(dataset, whole)):
        return [whole]
    return [name for name, objection in _numeric_columns(dataset, spell_labels).items() if objection is None]


def log_left_out(dataset: Dataset, features: Collection[str], spell_labels: Collection[str]) -> None:
    objections = _numeric_columns(dataset, {*spell_labels, LABEL, AUDIT_DRAWN, *RESOLVED_COLUMNS})
    for kind in (_IDS, _LABELS, _COPIES):
        if names := [name for name, objection in objections.items() if objection == kind and name not in features]:
            logger.info(f"Not used as features, because they seem to be {kind}: {listing(names)}.")
    if copies := [name for name in features if objections.get(name) == _COPIES]:
        logger.warning(f"The features {listing(copies)} seem to be {_COPIES}. Results with them will be too good.")


def _numeric_columns(dataset: Dataset, spell_labels: Collection[str]) -> dict[str, str | None]:
    """Each column of numbers, with what it seems to be if it is not a feature."""
    copies, classes = LabelCopies(dataset), _plain_classes(dataset)
    # `y` beside `x` is a coordinate.
    coordinates = {"y"} if find_column("x", dataset.column_names) else set()

    def objection(name: str) -> str | None:
        if plain_name(name) not in coordinates and _is_label_name(dataset, name, classes):
            return _LABELS
        if _is_id(dataset, name):
            return _IDS
        return _COPIES if name in copies else None

    names = (name for name in dataset.column_names if name not in (*spell_labels, SOURCE_ROW))
    return {name: objection(name) for name in names if holds_numbers(dataset, name)}


def _plain_classes(dataset: Dataset) -> set[str]:
    return set(map(plain_name, class_names(dataset, CANDIDATES) or ())) if CANDIDATES in dataset.column_names else set()


def _is_label_name(dataset: Dataset, name: str, classes: set[str]) -> bool:
    plain = plain_name(name)
    if plain in (*LABEL_NAMES, *LOOSE_LABEL_NAMES):
        return True
    # `label_cat` is one column of a one-hot table.
    if (match := re.fullmatch(rf"(?:.*?_)?(?:{_LABEL_WORD}|y|gt|true|is)_(.+)", plain)) and match[1] in classes:
        return True
    if _LABEL_NAME.fullmatch(plain):
        # `distance_to_target` has fractions, which class numbers do not.
        return not ("_" in plain and plain[-1].isalpha() and holds_fractions(dataset, name))
    # `label_coarse` numbers some classes from 0 or 1, and `class_size` does not.
    if re.search(rf"(^|_)({_LABEL_WORD})_", plain) and pa.types.is_integer(column_type(dataset, name)):
        limits = pc.min_max(arrow_column(dataset, name)).as_py()
        return -1 <= limits["min"] <= 1 and limits["max"] <= len(classes)
    return False


def _is_id(dataset: Dataset, name: str) -> bool:
    """By its name, or by being whole numbers that count the rows."""
    column = arrow_column(dataset, name)
    if is_id_column(dataset, name):
        if not _MAY_BE_MEASUREMENT.fullmatch(plain_name(name)):
            return True
        return not holds_fractions(dataset, name) and len(pc.unique(column)) > 0.9 * len(column)
    is_whole = pa.types.is_integer(column.type) and not column.null_count and len(column) >= 10
    return is_whole and bool((np.diff(np.sort(np.asarray(column))) == 1).all())
