"""Numeric columns as embeddings."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from datasets import Dataset

from hf_clsp.core.arrow_types import is_list_type, is_text
from hf_clsp.core.columns import EMBEDDING, find_column
from hf_clsp.core.errors import InputError, listing, option
from hf_clsp.core.names import PLACEHOLDERS
from hf_clsp.core.numbers import decimal_mark, matches, proven_marks
from hf_clsp.core.vectors import read_numbers, read_vectors
from hf_clsp.dataset.places import places_of_column
from hf_clsp.dataset.provenance import label_columns, provenance_of
from hf_clsp.dataset.tables import Splits, arrow_column, vectors_column
from hf_clsp.embedding.feature_columns import log_left_out
from hf_clsp.runtime.messages import logger

# With more independent directions than this, rows have nearly one length, and their angles tell their distances.
_FEW_DIRECTIONS = 24
_ROWS_TO_SAMPLE = 1000


def embed_numbers(splits: Splits, columns: list[str]) -> tuple[Splits, dict[str, Any]]:
    """Each split's columns, standardised by the first split's mean and spread; and those, for the provenance.

    Neighbours are found by angle, and of one feature an angle keeps only the sign. So a few features get a `constant`
    as a last number, twice the length of a usual row: seen from that far, the angle grows with the distance.
    """
    log_left_out(next(iter(splits.values())), columns, label_columns(splits))
    matrices = _matrices(splits, dict.fromkeys(splits, columns))
    first = next(iter(matrices.values()))
    mean, spread = np.nanmean(first, axis=0), np.nanstd(first, axis=0)
    varies = spread > 1e-12 * np.abs(mean)
    spread = np.where(varies, spread, 1)
    facts: dict[str, Any] = {"standardised": columns, "mean": mean.tolist(), "spread": spread.tolist()}
    if unused := np.flatnonzero(~varies).tolist():
        facts["unused"] = unused
        which = listing([columns[n] for n in unused]) if len(columns) == len(mean) else f"{len(unused):,}"
        logger.info(f"Features that have one value in split {next(iter(splits))!r}, and so are not used: {which}.")
    if (
        _count_directions(np.nan_to_num((first[:: len(first) // _ROWS_TO_SAMPLE + 1] - mean) / spread))
        <= _FEW_DIRECTIONS
    ):
        facts["constant"] = 2 * max(int(varies.sum()), 1) ** 0.5
    return {split: _standardised(matrix, facts) for split, matrix in matrices.items()}, facts


def standardise_as_before(splits: Splits, facts: dict[str, Any]) -> Splits:
    """New rows' columns, standardised by the mean and spread that `embed_numbers` recorded."""
    columns = {}
    for split, dataset in splits.items():
        found = {name: find_column(name, dataset.column_names) for name in facts["standardised"]}
        if missing := [name for name, column in found.items() if column is None]:
            raise InputError(f"The model needs the numeric columns {listing(missing)}, which the data lacks. Add them.")
        columns[split] = list(map(str, found.values()))
    matrices, width = _matrices(splits, columns), len(facts["mean"])
    for matrix in matrices.values():
        if matrix.shape[1] != width:
            raise InputError(f"The model was trained on {width} features, and the data has {matrix.shape[1]}.")
    return {split: _standardised(matrix, facts) for split, matrix in matrices.items()}


def divisors(facts: dict[str, Any]) -> np.ndarray:
    """Each feature's spread. One that never varied has no scale and taught a model nothing, so it always becomes 0."""
    spread = np.array(facts["spread"], dtype=float)
    spread[facts.get("unused", [])] = np.inf
    return spread


def _standardised(matrix: np.ndarray, facts: dict[str, Any]) -> Dataset:
    vectors = ((matrix - facts["mean"]) / divisors(facts)).astype(np.float32)
    vectors[np.isnan(matrix)] = 0
    if "constant" in facts:
        vectors = np.pad(vectors, ((0, 0), (0, 1)), constant_values=facts["constant"])
    return vectors_column(EMBEDDING, vectors)


def _count_directions(centred: np.ndarray) -> float:
    """The participation ratio: d for d independent features, and 1 for any number of copies of one."""
    products = centred @ centred.T
    return float(np.trace(products) ** 2 / (np.sum(products**2) or 1))


def _matrices(splits: Splits, columns: dict[str, list[str]]) -> dict[str, np.ndarray]:
    for split, dataset in splits.items():
        if missing := [name for name in columns[split] if name not in dataset.info.features]:
            raise InputError(
                f"Split {split!r} has no column {missing[0]!r}. Add it, or choose others with --feature-columns."
            )
    all_columns = (arrow_column(dataset, name) for split, dataset in splits.items() for name in columns[split])
    mark = decimal_mark(all_columns, provenance_of(splits).get("source", {}).get("decimal"))
    return {split: np.hstack([_numbers(splits, split, name, mark) for name in columns[split]]) for split in splits}


def _numbers(splits: Splits, split: str, name: str, mark: str | None) -> np.ndarray:
    """With NaN for an empty cell. A column that a split leaves empty is an error."""
    column = arrow_column(splits[split], name)
    with places_of_column(splits, name):
        if is_list_type(column.type):
            return read_vectors(column, name, split, np.float64)
        is_empty = _empty_cells(column)
        if is_empty.all() or not is_empty.any():
            numbers = read_numbers(column, name, split, mark)
        else:
            filled = pc.if_else(is_empty, column[int(is_empty.argmin())], column)
            numbers = np.where(is_empty, np.nan, read_numbers(filled, name, split, mark))
            logger.warning(
                f"Empty cells in column {name!r} of split {split!r}, which get the training mean: {is_empty.sum():,}."
            )
    is_in_doubt = mark is None and is_text(column.type) and not proven_marks(column)
    # If every cell has a point, standardising gives the same result either way.
    if is_in_doubt and all(pc.any(matches(column, cells)).as_py() for cells in (r"-?\d+", r"-?\d+\.\d{3}")):
        logger.warning(
            f"The points in column {name!r} are read as decimal marks. If they separate thousands, give "
            f"{option('decimal')} ','."
        )
    return numbers[:, None]


def _empty_cells(column: pa.ChunkedArray) -> np.ndarray:
    is_empty = np.asarray(column.is_null(nan_is_null=True))
    if not is_text(column.type):
        return is_empty
    return is_empty | np.asarray(pc.is_in(pc.utf8_trim_whitespace(column), pa.array(sorted(PLACEHOLDERS))))
