"""`simulate`, with the clean model that instance-dependent sets need."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from hf_clsp.simulation.simulate import check_simulation, simulate_splits
from hf_clsp.sources.splits import Data, as_splits, like


def simulate(
    data: Data,
    simulation: str | ArrayLike | None,
    *,
    seed: int = 0,
    imbalance: float | None = None,
    noise: float = 0.0,
    label_column: str | None = None,
    group_column: str | None = None,
) -> Data:
    """Give each training row a `candidates` set drawn around its true label, in place of any set that it had.

    Other splits keep their sets, or get the one-label set of their true label. Votes and resolved labels that
    belonged to the old sets are left out.

    Args:
        data: A `Dataset`, or a `DatasetDict` with a `train` split. It is not changed.
        simulation: `"uniform:0.4"`, `"label-dependent"`, `"hierarchical:0.5"`, `"instance-dependent:0.4"`,
            `"matrix:FILE"`, or a classes × classes matrix of chances with a row per true label. `"uniform:0"` gives
            the true labels, and None keeps the data's own sets.
        seed: The same seed gives the same rows and sets.
        imbalance: First subsample `train` to a long tail, whose class 0 is this many times its last class.
        noise: The chance that a set loses its true label, for a random label from outside it.
        label_column: The column of true labels, if it is not `label`.
        group_column: Each row's group of classes, for hierarchical sets, if it is not `coarse_label`.
    """
    changes: dict[str, Any] = {"seed": seed, "imbalance": imbalance, "noise": noise}
    check_simulation(simulation, **changes)
    columns: dict[str, Any] = {"label_column": label_column, "group_column": group_column}
    return like(data, simulate_splits(as_splits(data), simulation, _clean_logits, **changes, **columns))


def _clean_logits(*arguments: Any) -> tuple[np.ndarray, str]:
    # It brings torch with it, which the other generators have no need of.
    from hf_clsp.training.clean_model import clean_logits

    return clean_logits(*arguments)
