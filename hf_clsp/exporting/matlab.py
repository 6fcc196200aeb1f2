"""A .mat file with the variables that the field's programs expect."""

from pathlib import Path
from typing import Any

import numpy as np
import scipy.io
import scipy.sparse
from datasets import Dataset

from hf_clsp.core.arrow_types import is_list_type
from hf_clsp.core.candidates import CandidateSets
from hf_clsp.core.columns import (
    CANDIDATE_VOTES,
    CANDIDATES,
    CHECKED_LABEL,
    EMBEDDING,
    FEATURES,
    ORIGINAL_CANDIDATES,
    RESOLVED_ACCEPTED,
    RESOLVED_CONFIDENCE,
    RESOLVED_LABEL,
    TRAIN,
)
from hf_clsp.core.errors import InputError
from hf_clsp.core.vectors import read_vectors
from hf_clsp.core.votes import Votes
from hf_clsp.dataset.label_tables import read_votes
from hf_clsp.dataset.tables import arrow_column, class_names, column_type, read_label_column, read_sets
from hf_clsp.exporting.rows import plain_rows

# A variable of a version 5 file holds 2 GB.
_MOST_NUMBERS = 2**28 - 1000
_WHERE_MISSING = {RESOLVED_LABEL: "", CHECKED_LABEL: "", RESOLVED_CONFIDENCE: np.nan, RESOLVED_ACCEPTED: False}


def write_mat(table: Dataset, path: Path) -> None:
    """`data` is examples × features: the source's own if it had them in one column, and otherwise the embeddings."""
    names, labels = class_names(table, CANDIDATES) or [], read_label_column(table)
    variables: dict[str, Any] = {
        "partial_target": _classes_by_examples(read_sets(table, CANDIDATES)),
        "original_partial_target": _classes_by_examples(read_sets(table, ORIGINAL_CANDIDATES)),
        "class_names": np.array(names, dtype=object),
    }
    if (known := labels >= 0).any():
        variables["target"] = _classes_by_examples(CandidateSets.from_sizes(known, labels[known], len(names)))
    variables |= _answers(table)
    if votes := read_votes(table):
        variables[CANDIDATE_VOTES] = _votes_struct(votes)
    vectors = [c for c in (FEATURES, EMBEDDING) if c in table.column_names and is_list_type(column_type(table, c))]
    if vectors and len(table):
        column = vectors[0]
        variables["data"] = data = read_vectors(arrow_column(table, column), column, TRAIN, np.float64)
        if data.size > _MOST_NUMBERS:
            raise InputError(
                f"A .mat variable holds at most {_MOST_NUMBERS:,} numbers, and column {column!r} has {data.size:,}. "
                "Export fewer rows."
            )
    with path.open("wb") as file:
        scipy.io.savemat(file, variables, do_compression=True)


def _answers(table: Dataset) -> dict[str, np.ndarray]:
    """One value for each example."""
    variables = {}
    for name, missing in _WHERE_MISSING.items():
        if name in table.column_names:
            values = [missing if value is None else value for (value,) in plain_rows(table, [name])]
            # An array of objects becomes a cell array, which does not pad the texts to one length.
            is_text = any(isinstance(value, str) for value in values)
            variables[name] = np.array(values, dtype=object if is_text else None)[:, None]
    return variables


def _votes_struct(votes: Votes) -> dict[str, np.ndarray]:
    """One place for each vote. Rows, voters and labels count from 1, as MATLAB does, and voter 0 has no name."""
    numbers = {"row": votes.rows + 1, "voter": votes.voters + 1, "label": votes.labels + 1, "score": votes.scores}
    fields = {name: values.astype(float)[:, None] for name, values in numbers.items()}
    return fields | {"voter_names": np.array(votes.voter_names, dtype=object)}


def _classes_by_examples(sets: CandidateSets) -> scipy.sparse.csc_matrix:
    return scipy.sparse.csc_matrix(
        (np.ones(len(sets.values)), sets.values, sets.offsets), shape=(sets.num_classes, len(sets))
    )
