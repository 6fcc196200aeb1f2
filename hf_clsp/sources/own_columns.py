"""Check and carry along the optional columns of the dataset format: embeddings, votes, resolved and checked labels."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from datasets import ClassLabel, Dataset, List

from hf_clsp.core.candidates import row_of_each, unpack_lists
from hf_clsp.core.columns import (
    CANDIDATE_VOTES,
    CANDIDATES,
    CHECKED_LABEL,
    EMBEDDING,
    LABEL,
    RESOLVED_BELIEFS,
    RESOLVED_COLUMNS,
    RESOLVED_LABEL,
    choose_column,
    find_column,
)
from hf_clsp.core.errors import InputError, cell, listing
from hf_clsp.core.vectors import check_vectors, read_vectors
from hf_clsp.dataset.tables import (
    Splits,
    arrow_column,
    class_names,
    one_column,
    set_aside,
    vectors_column,
    vectors_feature,
    with_columns,
)
from hf_clsp.runtime.messages import logger

_IN_LISTS = {CANDIDATE_VOTES: {"voter", "label", "score"}, RESOLVED_BELIEFS: {"label", "belief"}}


def own_classes(dataset: Dataset, name: str) -> list[str] | None:
    """The classes of such a column. None if it is absent, or is the user's own and only has the same name."""
    feature = dataset.info.features.get(name)
    if name in _IN_LISTS:
        fields = getattr(feature, "feature", None)
        feature = fields["label"] if isinstance(fields, dict) and fields.keys() == _IN_LISTS[name] else None
        return list(feature.names) if isinstance(feature, ClassLabel) else None
    standard = [class_names(dataset, column) for column in (CANDIDATES, LABEL) if column in dataset.info.features]
    return list(feature.names) if isinstance(feature, ClassLabel) and feature.names in standard else None


def made_from_votes(train: Dataset) -> list[str]:
    """The columns that fit only the sets that they came with."""
    votes = [CANDIDATE_VOTES] if own_classes(train, CANDIDATE_VOTES) else []
    resolved = RESOLVED_COLUMNS if own_classes(train, RESOLVED_LABEL) else ()
    return votes + [name for name in resolved if name in train.info.features]


def with_classes(dataset: Dataset, split: str, classes: list[str], *, with_sets: bool) -> Dataset:
    """Check these columns, and renumber them if `classes` are not theirs. Call it before the sets are renumbered."""
    position = {name: number for number, name in enumerate(classes)}
    for name in (CANDIDATE_VOTES, RESOLVED_BELIEFS, RESOLVED_LABEL, CHECKED_LABEL) if with_sets else (CHECKED_LABEL,):
        if (own := own_classes(dataset, name)) is None:
            continue
        column = arrow_column(dataset, name)
        sizes, entries = unpack_lists(column) if name in _IN_LISTS else (np.ones(len(column), int), None)
        labels = np.asarray((column if entries is None else pc.struct_field(entries, "label")).fill_null(-1))
        if (odd := np.flatnonzero((labels >= len(own)) | (labels < (-1 if entries is None else 0)))).size:
            place = cell(name, split, row_of_each(sizes)[odd[0]])
            raise InputError(f"{place} holds {labels[odd[0]]}, which is outside its {len(own)} classes. Correct it.")
        if own == classes:
            continue
        # The last place serves -1.
        renumbered = np.array([*(position.get(each, -1) for each in own), -1])[labels]
        if (lost := np.flatnonzero((renumbered < 0) & (labels >= 0))).size:
            if name != CHECKED_LABEL:
                raise InputError(
                    f"{cell(name, split, row_of_each(sizes)[lost[0]])} holds {own[labels[lost[0]]]!r}, which is "
                    f"outside the classes ({listing(classes)}). Add it to the class list."
                )
            logger.warning(
                f"The answers in {name!r} of split {split!r} name other classes, so they move to 'source_{name}'."
            )
            dataset = set_aside(dataset, name)
        else:
            dataset = with_columns(dataset, _renumbered(dataset, name, renumbered, classes))
    return dataset


def _renumbered(dataset: Dataset, name: str, labels: np.ndarray, classes: list[str]) -> Dataset:
    if name not in _IN_LISTS:
        return one_column(name, pa.array(labels, mask=labels < 0), ClassLabel(names=classes))
    column, fields = arrow_column(dataset, name), dataset.info.features[name].feature
    sizes, entries = unpack_lists(column)
    parts = [pa.array(labels) if key == "label" else pc.struct_field(entries, key).combine_chunks() for key in fields]
    lists = pa.ListArray.from_arrays(
        pa.array(np.r_[0, sizes.cumsum()], pa.int32()),
        pa.StructArray.from_arrays(parts, list(fields)),
        mask=pa.array(np.asarray(column.is_null())),
    )
    return one_column(name, lists, List(fields | {"label": ClassLabel(names=classes)}))


def standardise_embeddings(splits: Splits, embedding_column: str | None) -> Splits:
    """Splits whose `embedding`, if there is one, is finite float32 of one length. A held-out split may have none."""
    first_split, first = next(iter(splits.items()))
    source = choose_column(embedding_column, [EMBEDDING], first.column_names, "embedding_column")
    if source is None:
        return splits
    standard, width = dict(splits), None
    for split, dataset in splits.items():
        name = find_column(source, dataset.column_names)
        if name is None or (width and arrow_column(dataset, name).null_count == len(dataset)):
            continue
        column, feature, converted = arrow_column(dataset, name), dataset.info.features[name], None
        if (length := getattr(feature, "length", 0)) > 0 and feature == vectors_feature(length):
            check_vectors(column, name, split)
        else:
            converted = vectors_column(EMBEDDING, vectors := read_vectors(column, name, split))
            length = vectors.shape[1]
        if length != (width := width or length):
            raise InputError(
                f"Column {name!r} has {length} numbers a row in split {split!r}, but {width} in "
                f"{first_split!r}. Embed every split with the same encoder."
            )
        if name != EMBEDDING:
            dataset = set_aside(dataset, EMBEDDING) if EMBEDDING in dataset.column_names else dataset
            dataset = dataset.rename_column(name, EMBEDDING)
        standard[split] = dataset if converted is None else with_columns(dataset, converted)
    return standard
