"""Random streams that cannot repeat one another."""

import zlib

import numpy as np


def random_stream(seed: int, purpose: str) -> np.random.Generator:
    """The generator for one purpose, such as `"folds"`.

    `Dataset.shuffle(seed=n)`, `train_test_split(seed=n)` and our simulation all draw from `default_rng(n)`. Folds or
    a sample drawn from it too would repeat their order, and could then hold whole classes.
    """
    return np.random.default_rng([seed, zlib.crc32(purpose.encode())])
