"""Random streams that cannot repeat one another."""

import zlib

import numpy as np


def random_stream(seed: int, purpose: str) -> np.random.Generator:
    """The generator for one purpose, such as `"folds"`.

    `Dataset.shuffle(seed=n)`, `train_test_split(seed=n)` and our simulation all draw from `default_rng(n)`. Folds or
    a sample drawn from it too would repeat their order, and could then hold whole classes.
    """
    return np.random.default_rng([seed, zlib.crc32(purpose.encode())])


def shuffled_rows(num_rows: int, seed: int) -> np.ndarray:
    """Every draw with this seed is a start of this order, so a larger one extends a smaller.

    A bit generator's raw output, unlike `permutation`, is the same in every release of NumPy. The second number
    keeps the draw apart from all else that the seed decides.
    """
    return np.argsort(np.random.PCG64([seed, 0xA0D17]).random_raw(num_rows), kind="stable")
