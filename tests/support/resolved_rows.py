"""Three rows with every column that votes, `resolve` and a review add."""

import numpy as np
import pyarrow as pa
from datasets import Value

from hf_clsp.core.beliefs import Beliefs
from hf_clsp.core.votes import Votes
from hf_clsp.dataset.label_tables import beliefs_column, labels_column, votes_column
from hf_clsp.dataset.tables import one_column, with_columns
from tests.support.data import CLASSES, typed_dataset


def resolved():
    """A person and a model vote on the first row, nobody on the second, and three unnamed people on the third."""
    rows, voters, labels = np.array([[0, 0, 2], [0, 1, -1], [0, 1, 0]])
    votes = Votes(rows, voters, labels, np.float32([np.nan, 0.7, 3]), ("Zoë", "model"), 3, len(CLASSES))
    beliefs = Beliefs.from_matrix(np.array([[0.1, 0.9, 0, 0], [0.4, 0, 0.6, 0], [0.8, 0.2, 0, 0]]))
    return with_columns(
        typed_dataset(np.eye(3, 8), votes.to_sets().to_arrow().to_pylist(), [1, 2, 0]),
        votes_column(votes, CLASSES),
        labels_column("resolved_label", beliefs.best, CLASSES),
        one_column("resolved_confidence", pa.array(beliefs.values[:, 0]), Value("float32")),
        beliefs_column(beliefs, CLASSES),
        one_column("resolved_accepted", pa.array([True, False, True]), Value("bool")),
        labels_column("checked_label", np.array([-1, 2, -1]), CLASSES),
    )
