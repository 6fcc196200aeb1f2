"""Give every split the same columns, as `load_dataset` and the Hub require."""

import re

import pyarrow as pa
from datasets import Features

from hf_clsp.core.errors import InputError, cause
from hf_clsp.plumbing.tables import Splits, arrow_column, one_column, with_columns


def align_columns(splits: Splits) -> Splits:
    """Fill a column that a split lacks with nulls, and widen types that differ, such as int32 and int64."""
    if bad_name := next((split for split in splits if not re.fullmatch(r"\w+(\.\w+)*", split)), None):
        raise InputError(f"A split cannot be called {bad_name!r}. Use letters, digits and underscores.")
    names = list(dict.fromkeys(name for dataset in splits.values() for name in dataset.column_names))
    features = Features({name: _common_feature(splits, name) for name in names})
    aligned = {}
    for split, dataset in splits.items():
        additions = [
            one_column(name, arrow_column(dataset, name) if name in dataset.features else pa.nulls(len(dataset)), kind)
            for name, kind in features.items()
            if dataset.features.get(name) != kind
        ]
        aligned[split] = with_columns(dataset, *additions).select_columns(names)
    return aligned


def _common_feature(splits: Splits, name: str) -> object:
    features = [dataset.features[name] for dataset in splits.values() if name in dataset.features]
    if all(feature == features[0] for feature in features):
        return features[0]
    schemas = [Features({name: feature}).arrow_schema for feature in features]
    try:
        return Features.from_arrow_schema(pa.unify_schemas(schemas, promote_options="permissive"))[name]
    except pa.ArrowException as error:
        raise InputError(
            f"Column {name!r} has different types in different splits ({cause(error)}). Cast it to one type."
        ) from error
