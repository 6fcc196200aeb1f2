"""One order for hits that are equally near, or nearly so, whichever exact search found them.

Searches round differently and break ties differently. With duplicate rows, that alone would change the pruned sets.
"""

from collections.abc import Callable

import numpy as np

from hf_clsp.core.vectors import chunks

# An exact search finds this many more than it needs, to see what is tied with its last hit.
SPARE_HITS = 4
# Similarities in float32 that are closer than this may be in the wrong order.
_ROUNDING = 4e-6
_PAIRS_PER_BATCH = 2048


def settle(
    rows: np.ndarray, hits: np.ndarray, similarities: np.ndarray, unit_of: Callable[[np.ndarray], np.ndarray], k: int
) -> tuple[np.ndarray, np.ndarray]:
    """The first k of each row's `hits`, and whether the last of them is tied with hits beyond those given.

    Hits come nearest first. Tied ones are compared again in float64, and among equals the earlier row wins.
    """
    starts_group = np.ones((len(rows), hits.shape[1] + 1), dtype=bool)
    starts_group[:, 1:-1] = similarities[:, :-1] - similarities[:, 1:] >= _ROUNDING
    asker, place = np.nonzero(~(starts_group[:, :-1] & starts_group[:, 1:]))
    tied, precise = hits[asker, place], np.empty(len(asker))
    for pairs in chunks(len(asker), _PAIRS_PER_BATCH):
        askers, which = np.unique(rows[asker[pairs]], return_inverse=True)
        precise[pairs] = (unit_of(askers).astype(np.float64)[which] * unit_of(tied[pairs])).sum(axis=1)
    settled = hits.copy()
    settled[asker, place] = tied[np.lexsort((tied, -precise, np.cumsum(starts_group[asker, place])))]
    return settled[:, :k], starts_group[:, k:-1].sum(axis=1) == 0
