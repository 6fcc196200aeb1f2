"""Make candidate sets from true labels."""

import numpy as np
from datasets import Dataset

from hf_clsp.core.columns import CANDIDATES, LABEL, ORIGINAL_CANDIDATES, TRAIN, UNKNOWN_LABEL
from hf_clsp.core.errors import InputError, cell, listing, option, require_seed
from hf_clsp.plumbing.progress import notify
from hf_clsp.plumbing.tables import class_names, read_labels, sets_column, with_columns
from hf_clsp.simulation.spec import parse_simulation
from hf_clsp.simulation.uniform import uniform_sets
from hf_clsp.sources.label_columns import standardise_labels
from hf_clsp.workflows.history import forget, record
from hf_clsp.workflows.splits import Data, as_splits, like


def simulate(data: Data, simulation: str, *, seed: int = 0, label_column: str | None = None) -> Data:
    """Give each training row a `candidates` set drawn around its true label, in place of any set that it had.

    Other splits keep their sets, or get the one-label set of their true label.

    Args:
        data: A `Dataset`, or a `DatasetDict` with a `train` split. It is not changed.
        simulation: `"uniform:0.4"` adds each false label with probability 0.4. `"uniform:0"` gives the true labels.
        seed: The same seed gives the same sets.
        label_column: The column of true labels, if it is not `label`.
    """
    recipe, seed = parse_simulation(simulation), require_seed(seed)
    splits = standardise_labels(as_splits(data), candidates_column=None, label_column=label_column)
    train = splits[TRAIN]
    labels = _every_label(train, label_column)
    names = class_names(train, LABEL) or []
    if CANDIDATES in train.column_names:
        notify("The training split's candidate sets are replaced by simulated ones.")

    sets = uniform_sets(labels, len(names), recipe.rate, np.random.default_rng(seed))
    splits[TRAIN] = with_columns(train, sets_column(CANDIDATES, sets, names))
    splits = {split: _without(dataset, ORIGINAL_CANDIDATES) for split, dataset in splits.items()}
    splits = standardise_labels(splits, candidates_column=None, label_column=None)
    facts = {"simulation": recipe.generator, "rate": recipe.rate, "seed": seed}
    return like(data, record(forget(splits, "pruning"), "candidates", facts))


def _every_label(train: Dataset, label_column: str | None) -> np.ndarray:
    if LABEL not in train.column_names:
        raise InputError(
            f"Simulating needs true labels, and there is no column {LABEL!r}. "
            f"Give {option('label_column')} one of {listing(train.column_names)}."
        )
    labels = read_labels(train)
    if (unknown := np.flatnonzero(labels == UNKNOWN_LABEL)).size:
        raise InputError(
            f"{cell(label_column or LABEL, TRAIN, unknown[0])} has no true label, and simulating needs one in every "
            f"training row. Fill in or drop the {len(unknown):,} without."
        )
    return labels


def _without(dataset: Dataset, column: str) -> Dataset:
    return dataset.remove_columns(column) if column in dataset.column_names else dataset
