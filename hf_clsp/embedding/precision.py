"""Whether bfloat16 keeps the neighbours. That depends on the model and on the rows, so some rows are tried.

Rounding swaps two neighbours if it moves vectors far, compared with the distances between them.
"""

from collections.abc import Sequence

import numpy as np

from hf_clsp.core.vectors import normalise
from hf_clsp.embedding.choices import BFLOAT16, FULL
from hf_clsp.runtime.messages import logger

_TRIAL_ROWS = 32
# With fewer, the trial would take about as long as bfloat16 saves.
FEWEST_ROWS_FOR_TRIAL = 8 * _TRIAL_ROWS
# The share of the ten nearest neighbours that change was at most 1.3 times the drift, and 2% may change.
_MOST_DRIFT = 0.015


def trial_rows(keys: Sequence[np.ndarray]) -> list[tuple[int, int]]:
    """The shard and row of the smallest keys: a random sample that stays when rows are shuffled or a few are added."""
    places: dict[bytes, tuple[int, int]] = {}
    for shard, own in enumerate(keys):
        smallest, rows = (each[:_TRIAL_ROWS].tolist() for each in np.unique(own, return_index=True))
        places |= {key: (shard, row) for key, row in zip(smallest, rows, strict=True)}
    return [places[key] for key in sorted(places)[:_TRIAL_ROWS]]


def drift(full: np.ndarray, rounded: np.ndarray) -> float:
    """How far rounding moves a vector, over the usual distance to the nearest other row."""
    full, rounded = normalise(full), normalise(rounded)
    nearest = [np.sort(np.linalg.norm(full - row, axis=1))[:2].max() for row in full]
    distance = float(np.median(nearest))
    return float(np.linalg.norm(rounded - full, axis=1).mean()) / distance if distance else np.nan


def keeps_neighbours(found: float, plural: str) -> bool:
    """Say what the trial found. The drift is NaN if there was none to measure."""
    chosen, effect = (BFLOAT16, "keeps") if found <= _MOST_DRIFT else (FULL, "would change some of")
    result = f"moved these {plural} by {found:.1%} of the distance between them, which {effect} their neighbours"
    result = result if np.isfinite(found) else "gave no usable vectors"
    logger.info(f"Precision: {chosen}. In a trial, the faster bfloat16 {result}.")
    return chosen == BFLOAT16
