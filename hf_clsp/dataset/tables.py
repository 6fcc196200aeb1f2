"""Read and replace whole columns of a `Dataset`, without decoding or copying the others.

`dataset.features` makes a deep copy each time, so a loop over a wide table must use `dataset.info.features`.
"""

import uuid
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from datasets import ClassLabel, Dataset, DatasetInfo, Features, List, Value, concatenate_datasets

from hf_clsp.core.arrow_types import is_number, is_text
from hf_clsp.core.candidates import CandidateSets
from hf_clsp.core.columns import (
    AUDIT_DRAWN,
    CANDIDATE_VOTES,
    CHECKED_LABEL,
    EMBEDDING,
    GIVEN_VOTER,
    ID_NAME,
    LABEL,
    LOOSE_ID_NAME,
    SOURCE_ROW,
    UNKNOWN_LABEL,
    plain_name,
)
from hf_clsp.core.digests import digest, sets_digest
from hf_clsp.core.numbers import as_numbers, as_text, looks_like_number, matches
from hf_clsp.core.vectors import Vectors, vectors_to_arrow
from hf_clsp.dataset.internals import (
    fingerprint_of,
    generate_random_fingerprint,
    row_order,
    temporary_folder,
    unformatted_copy,
)

Splits = dict[str, Dataset]


def plain(dataset: Dataset) -> Dataset:
    """The same rows in a new object, free of the user's format, transform and search indexes."""
    return unformatted_copy(dataset)


def arrow_column(dataset: Dataset, name: str) -> pa.ChunkedArray:
    """A column in the dataset's row order. `dataset.data` alone ignores `shuffle` and `select`."""
    column, order = dataset.data.column(name), row_order(dataset)
    return column if order is None else column.take(order)


def arrow_cell(dataset: Dataset, name: str, row: int) -> pa.ChunkedArray:
    """One row of a column, without touching the others."""
    place = row if (order := row_order(dataset)) is None else order[row].as_py()
    return dataset.data.column(name).slice(place, 1)


def column_type(dataset: Dataset, name: str) -> pa.DataType:
    return dataset.data.schema.field(name).type


def holds_numbers(dataset: Dataset, name: str) -> bool:
    """Whether a column is meant to be numeric: it is, or it is text of which most cells are written as numbers."""
    sample = arrow_column(dataset, name).drop_null().slice(0, 1000)
    if not len(sample) or class_names(dataset, name):
        return False
    if not is_text(sample.type):
        return is_number(sample.type) or pa.types.is_boolean(sample.type) or pa.types.is_decimal(sample.type)
    # Postcodes, phone numbers and serial numbers are digits too.
    is_code = pc.any(matches(sample, r"0\d+|\+\d{7,}|\d{19,}")).as_py()
    # A column in other digits, or with a misplaced mark, is meant as numbers too, and gets an error when it is read.
    written = pc.or_(looks_like_number(sample), matches(sample, r"[-+]?[\p{Nd},]*\.?\p{Nd}[\p{Nd},]*"))
    return not is_code and 2 * pc.sum(written).as_py() > len(sample)


def is_id_column(dataset: Dataset, name: str) -> bool:
    """By its name; or by a name that may be an id's, with texts or whole numbers that never repeat."""
    if ID_NAME.fullmatch(plain_name(name)) or name == SOURCE_ROW:
        return True
    kind = column_type(dataset, name)
    if not LOOSE_ID_NAME.fullmatch(plain_name(name)) or not (is_text(kind) or pa.types.is_integer(kind)):
        return False
    return len(pc.unique(arrow_column(dataset, name))) == len(dataset) > 2 and not holds_fractions(dataset, name)


def holds_fractions(dataset: Dataset, name: str) -> bool:
    """Whether a column holds numbers, and not only whole ones."""
    if not holds_numbers(dataset, name):
        return False
    numbers = as_numbers(arrow_column(dataset, name).drop_null().slice(0, 1000))
    return bool(pc.any(pc.and_(pc.is_finite(numbers), pc.not_equal(numbers, pc.floor(numbers)))).as_py())


def without_columns(dataset: Dataset, *names: str) -> Dataset:
    present = [name for name in names if name in dataset.column_names]
    return dataset.remove_columns(present) if present else dataset


def class_names(dataset: Dataset, column: str) -> list[str] | None:
    """The classes of a `ClassLabel` or `List(ClassLabel)` column."""
    feature = dataset.info.features[column]
    feature = getattr(feature, "feature", feature)
    return list(feature.names) if isinstance(feature, ClassLabel) else None


def read_sets(dataset: Dataset, column: str) -> CandidateSets:
    """The sets in a column that is already in the dataset format."""
    return CandidateSets.from_arrow(arrow_column(dataset, column), dataset.info.features[column].feature.num_classes)


def read_labels(dataset: Dataset) -> np.ndarray:
    """The true labels of a dataset in the dataset format, with -1 where unknown.

    A label that served as evidence, as a voter's or as a trusted one, measures nothing. An audit's answer always does.
    """
    labels, features = read_label_column(dataset), dataset.info.features
    checked, drawn = np.full(len(dataset), UNKNOWN_LABEL), np.zeros(len(dataset), dtype=bool)
    if isinstance(features.get(CHECKED_LABEL), ClassLabel) and features[CHECKED_LABEL] == features.get(LABEL):
        checked = read_label_column(dataset, CHECKED_LABEL)
    if features.get(AUDIT_DRAWN) in (Value("bool"), Value("int64"), Value("string")):
        drawn = np.asarray(
            pc.is_in(pc.utf8_lower(as_text(arrow_column(dataset, AUDIT_DRAWN))), pa.array(["true", "1"]))
        )
    if has_given_labels(dataset):
        return np.where(drawn, checked, UNKNOWN_LABEL)
    return np.where((checked == UNKNOWN_LABEL) | drawn | np.all(labels != UNKNOWN_LABEL), labels, UNKNOWN_LABEL)


def read_label_column(dataset: Dataset, name: str = LABEL) -> np.ndarray:
    """The labels as they stand, whatever they mean, with -1 where there is none."""
    # A column without any label gives no classes, so it keeps the type that it came with.
    if name not in dataset.column_names or not pa.types.is_integer(column_type(dataset, name)):
        return np.full(len(dataset), UNKNOWN_LABEL)
    return np.asarray(arrow_column(dataset, name).fill_null(UNKNOWN_LABEL), dtype=np.int64)


def has_given_labels(dataset: Dataset) -> bool:
    """Whether `label` counts as one voter. The votes say so, since they last where the provenance is lost."""
    fields = getattr(dataset.info.features.get(CANDIDATE_VOTES), "feature", None)
    if not isinstance(fields, dict) or fields.get("voter") != Value("string") or LABEL not in dataset.column_names:
        return False
    voters = pc.struct_field(pc.list_flatten(arrow_column(dataset, CANDIDATE_VOTES)), "voter")
    return bool(pc.any(pc.equal(voters, GIVEN_VOTER)).as_py())


def read_embeddings(train: Dataset) -> Vectors:
    """Those of a dataset in the dataset format, left where they lie."""
    return Vectors.of(arrow_column(train, EMBEDDING))


def one_column(name: str, values: pa.Array, feature: Any, key: str | None = None) -> Dataset:
    """A dataset of one column. `key`, a digest of the values, lets the user's later `map` calls find their cache."""
    features = Features({name: feature})
    table = pa.table({name: values}).cast(features.arrow_schema)
    fingerprint = generate_random_fingerprint() if key is None else digest(name, feature, key)
    return Dataset(table, info=DatasetInfo(features=features), fingerprint=fingerprint)


def sets_column(name: str, sets: CandidateSets, names: list[str]) -> Dataset:
    return one_column(name, sets.to_arrow(), List(ClassLabel(names=names)), sets_digest(sets))


def vectors_feature(width: int) -> List:
    return List(Value("float32"), length=width)


def vectors_column(name: str, vectors: np.ndarray) -> Dataset:
    return one_column(name, vectors_to_arrow(vectors), vectors_feature(vectors.shape[1]), digest(vectors))


def set_aside(dataset: Dataset, name: str) -> Dataset:
    """`dataset` with a column renamed to `source_<name>`, because the format needs its name."""
    new_name = f"source_{name}"
    while new_name in dataset.column_names:
        new_name += "_"
    return dataset.rename_column(name, new_name)


def with_columns(dataset: Dataset, *additions: Dataset) -> Dataset:
    """`dataset` with the columns of `additions`, each in the place of any column of the same name."""
    additions = tuple(addition for addition in additions if not _has_already(dataset, addition))
    if not additions:
        return dataset
    added = [name for addition in additions for name in addition.column_names]
    order = list(dict.fromkeys([*dataset.column_names, *added]))
    info = dataset.info.copy()
    if not any(part.cache_files for part in (dataset, *additions)):
        # `datasets` joins tables into a kind whose every `select_columns` takes the square of the columns in time.
        holders = {name: part for part in (dataset, *additions) for name in part.column_names}
        info.features = Features({name: holders[name].info.features[name] for name in order})
        table = pa.table({name: arrow_column(holders[name], name) for name in order})
        fingerprint = digest(*map(fingerprint_of, (dataset, *additions)))
        return Dataset(table, info, dataset.split, fingerprint=fingerprint)

    kept = [without_columns(dataset, *added)] if len(order) > len(added) else []
    if kept and row_order(dataset) is not None:
        # Left to itself, `datasets` would write the reordered rows beside the user's own files.
        rewritten = temporary_folder() / f"{uuid.uuid4().hex}.arrow"
        kept = [kept[0].flatten_indices(cache_file_name=str(rewritten))]
    info.features = None
    joined = concatenate_datasets([*kept, *additions], info=info, split=dataset.split, axis=1)
    return joined if joined.column_names == order else joined.select_columns(order)


def _has_already(dataset: Dataset, addition: Dataset) -> bool:
    return all(
        dataset.info.features.get(name) == feature and arrow_column(dataset, name).equals(arrow_column(addition, name))
        for name, feature in addition.info.features.items()
    )
