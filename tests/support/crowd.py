import numpy as np
from datasets import Dataset

import hf_clsp
from hf_clsp.core.votes import Votes
from hf_clsp.dataset.label_tables import labels_column, votes_column
from hf_clsp.dataset.tables import sets_column, vectors_column, with_columns


def resolved_crowd():
    """Resolved votes of 200 voters on 77 classes, with long names. Voter 199 is always wrong, and so is class 76."""
    rng, truth = np.random.default_rng(0), np.arange(770) % 77
    classes = [f"class_{number}_{'verify_the_source_of_funds' * 2}{'W' * 20}" for number in range(77)]
    names = tuple(f"worker{number}@{'averylongdepartment' * 2}.example.org" for number in range(200))
    rows = np.repeat(np.arange(770), 4)
    voters = np.concatenate([rng.choice(199, 4, replace=False) for _ in truth])
    voters[:48:4] = 199
    is_wrong = (rng.random(len(rows)) < 0.25) | (voters == 199) | (truth[rows] == 76)
    labels = (truth[rows] + is_wrong * rng.integers(1, 77, len(rows))) % 77
    votes = Votes(rows, voters, labels, np.full(len(rows), np.nan), names, 770, 77)
    vectors = rng.normal(size=(77, 16))[truth] + rng.normal(size=(770, 16)) / 2
    texts = Dataset.from_dict(
        {"text": [f"https://example.org/{'path' * 30}/{row} " + "word " * 80 for row in range(770)]}
    )
    columns = [votes_column(votes, classes), sets_column("candidates", votes.to_sets(), classes)]
    columns += [labels_column("label", truth, classes), vectors_column("embedding", vectors.astype(np.float32))]
    return hf_clsp.resolve(with_columns(texts, *columns))
