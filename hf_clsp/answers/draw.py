"""The random rows of an audit."""

import numpy as np

from hf_clsp.core.seeds import random_stream, shuffled_rows


def extending_order(drawn: np.ndarray, covered: np.ndarray, seed: int) -> np.ndarray:
    """An order of all rows whose every start holds old and new rows in proportion, the old audit's rows first."""
    order, places = shuffled_rows(len(drawn), seed), np.empty(len(drawn))
    order = order[np.argsort(~drawn[order], kind="stable")]
    offsets = random_stream(seed, "extending an audit").random(2)
    for rows, offset in zip((order[covered[order]], order[~covered[order]]), offsets, strict=True):
        places[rows] = (np.arange(len(rows)) + offset) / len(rows)
    return np.argsort(places, kind="stable")
