"""Give every split the same columns, as `load_dataset` and the Hub require."""

import re
from typing import Any

import numpy as np
import pyarrow as pa
from datasets import ClassLabel, Dataset, Features, List, Value

from hf_clsp.core.arrow_types import is_list_type, is_number, is_text
from hf_clsp.core.candidates import unpack_lists
from hf_clsp.core.columns import find_column
from hf_clsp.core.errors import InputError, cause
from hf_clsp.core.numbers import as_text
from hf_clsp.dataset.tables import Splits, arrow_column, class_names, one_column, with_columns


def align_columns(splits: Splits) -> Splits:
    """Fill a column that a split lacks with nulls, and widen types that differ, such as int32 and int64."""
    if bad_name := next((split for split in splits if not re.fullmatch(r"\w+(\.\w+)*", split) or split == "all"), None):
        raise InputError(f"A split cannot be called {bad_name!r}. Use letters, digits and underscores, and not 'all'.")
    splits = with_first_spellings(splits)
    names = list(dict.fromkeys(name for dataset in splits.values() for name in dataset.column_names))
    features = Features({name: _common_feature(splits, name) for name in names})
    aligned = {}
    for split, dataset in splits.items():
        additions = [
            one_column(name, _values(dataset, name, feature), feature)
            for name, feature in features.items()
            if dataset.info.features.get(name) != feature
        ]
        dataset = with_columns(dataset, *additions)
        aligned[split] = dataset if dataset.column_names == names else dataset.select_columns(names)
    return aligned


def with_first_spellings(splits: Splits) -> Splits:
    """`Text` in one file and `text` in another are one column."""
    first = next(iter(splits.values())).info.features
    renamed = {}
    for split, dataset in splits.items():
        absent = [name for name in first if name not in dataset.info.features]
        names = {
            name: usual for name in dataset.column_names if name not in first and (usual := find_column(name, absent))
        }
        renamed[split] = dataset.rename_columns(names) if names else dataset
    return renamed


def _is_blank(dataset: Dataset, name: str) -> bool:
    return name not in dataset.info.features or arrow_column(dataset, name).null_count == len(dataset)


def _common_feature(splits: Splits, name: str) -> Any:
    having = [dataset for dataset in splits.values() if name in dataset.info.features]
    if all(dataset.info.features[name] == having[0].info.features[name] for dataset in having):
        return having[0].info.features[name]
    # A column of nothing but nulls has whichever type its writer guessed.
    having = [dataset for dataset in having if not _is_blank(dataset, name)] or having
    features = [dataset.info.features[name] for dataset in having]
    if all(class_lists := [class_names(dataset, name) for dataset in having]):
        classes = ClassLabel(names=list(dict.fromkeys(each for names in class_lists for each in names or ())))
        return classes if isinstance(features[0], ClassLabel) else List(classes)
    schemas = [Features({name: feature}).arrow_schema for feature in features]
    kinds = [schema.field(0).type for schema in schemas]
    if any(map(is_text, kinds)) and all(is_text(kind) or is_number(kind) for kind in kinds) and not any(class_lists):
        return Value("string")
    try:
        return Features.from_arrow_schema(pa.unify_schemas(schemas, promote_options="permissive"))[name]
    except pa.ArrowException as error:
        raise InputError(
            f"Column {name!r} has different types in different splits ({cause(error)}). Give it the same type in all."
        ) from error


def _values(dataset: Dataset, name: str, feature: Any) -> pa.Array:
    """Class numbers are carried over by name, since each split's `ClassLabel` may number them its own way."""
    if _is_blank(dataset, name):
        return pa.nulls(len(dataset))
    column, common = arrow_column(dataset, name), getattr(feature, "feature", feature)
    if feature == Value("string") and is_number(column.type):
        return as_text(column)
    if not (own := class_names(dataset, name)) or not isinstance(common, ClassLabel):
        return column
    # The last place serves -1.
    renumbered = np.array([*map(common.names.index, own), -1])
    if not is_list_type(column.type):
        return pa.array(renumbered[np.asarray(column.fill_null(-1))])
    sizes, values = unpack_lists(column)
    return pa.ListArray.from_arrays(np.r_[0, sizes.cumsum()], renumbered[np.asarray(values.fill_null(-1))])
