"""Read and write the columns of votes, of beliefs and of a person's answers."""

import numpy as np
import pyarrow as pa
from datasets import ClassLabel, Dataset, List, Value

from hf_clsp.core.beliefs import Beliefs
from hf_clsp.core.columns import (
    CANDIDATE_VOTES,
    CANDIDATES,
    CHECKED_LABEL,
    RESOLVED_BELIEFS,
    RESOLVED_LABEL,
    UNKNOWN_LABEL,
)
from hf_clsp.core.digests import digest
from hf_clsp.core.votes import Votes
from hf_clsp.dataset.tables import arrow_column, class_names, one_column


def votes_feature(names: list[str]) -> List:
    return List({"voter": Value("string"), "label": ClassLabel(names=names), "score": Value("float32")})


def votes_column(votes: Votes, names: list[str]) -> Dataset:
    key = digest(votes.rows, votes.voters, votes.labels, votes.scores, votes.voter_names, votes.num_rows)
    return one_column(CANDIDATE_VOTES, votes.to_arrow(), votes_feature(names), key)


def read_votes(dataset: Dataset) -> Votes | None:
    """The votes of a dataset in the dataset format, or None if it has bare sets."""
    num_classes = _classes_in_lists(dataset, CANDIDATE_VOTES)
    return Votes.from_arrow(arrow_column(dataset, CANDIDATE_VOTES), num_classes) if num_classes else None


def beliefs_column(beliefs: Beliefs, names: list[str]) -> Dataset:
    feature = List({"label": ClassLabel(names=names), "belief": Value("float32")})
    return one_column(RESOLVED_BELIEFS, beliefs.to_arrow(), feature, digest(beliefs.labels, beliefs.values))


def read_beliefs(dataset: Dataset) -> Beliefs | None:
    """The beliefs of a resolved training split, or None if it has none."""
    num_classes = _classes_in_lists(dataset, RESOLVED_BELIEFS)
    return Beliefs.from_arrow(arrow_column(dataset, RESOLVED_BELIEFS), num_classes) if num_classes else None


def labels_column(name: str, labels: np.ndarray, names: list[str]) -> Dataset:
    """A `ClassLabel` column that is null where the label is unknown."""
    return one_column(name, pa.array(labels, mask=labels == UNKNOWN_LABEL), ClassLabel(names=names), digest(labels))


def read_checked_labels(dataset: Dataset) -> np.ndarray:
    """A person's answers, with -1 where there is none."""
    return _read_classes(dataset, CHECKED_LABEL)


def read_resolved_labels(dataset: Dataset) -> np.ndarray:
    """The resolved labels, with -1 where there is none."""
    return _read_classes(dataset, RESOLVED_LABEL)


def is_resolved(train: Dataset) -> bool:
    """A split that only shares its columns with a resolved one is not."""
    return _has_our_classes(train, RESOLVED_LABEL) and arrow_column(train, RESOLVED_LABEL).null_count < len(train)


def _has_our_classes(dataset: Dataset, name: str) -> bool:
    """A user's own column may have the same name, with classes of its own."""
    features = dataset.info.features
    if not isinstance(feature := features.get(name), ClassLabel):
        return False
    return CANDIDATES not in features or class_names(dataset, CANDIDATES) in (None, feature.names)


def _read_classes(dataset: Dataset, name: str) -> np.ndarray:
    if not _has_our_classes(dataset, name):
        return np.full(len(dataset), UNKNOWN_LABEL)
    return np.asarray(arrow_column(dataset, name).fill_null(UNKNOWN_LABEL), dtype=np.int64)


def _classes_in_lists(dataset: Dataset, name: str) -> int:
    """0 where the column is absent, or is a user's own that only has the same name."""
    fields = getattr(dataset.info.features.get(name), "feature", None)
    label = fields.get("label") if isinstance(fields, dict) else None
    return label.num_classes if isinstance(label, ClassLabel) else 0


def current_votes(train: Dataset) -> Votes | None:
    """The votes, unless they are for other classes and so left over from sets that were replaced."""
    votes, names = read_votes(train), class_names(train, CANDIDATES) if CANDIDATES in train.column_names else None
    return votes if votes is not None and votes.num_classes == len(names or ()) else None
