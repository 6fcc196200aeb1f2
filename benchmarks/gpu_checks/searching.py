"""A search, held against a bare loop of products and `topk` in float32."""

from collections.abc import Callable
from functools import cache

import numpy as np
import torch

from gpu_checks.jobs import require
from gpu_checks.machine import DEVICE, HAS_GPU, clock, speed_beside_bare

ROWS, WIDTH, K = (100_000, 768, 150) if HAS_GPU else (4000, 64, 20)
# Rounding may swap neighbours that are almost equally near.
EXACT_RECALL = 0.999
_QUERIES_AT_ONCE, _ROWS_PER_CLUSTER = 2048, 500


@cache
def _vectors() -> np.ndarray:
    rng = np.random.default_rng(0)
    centres = rng.standard_normal((ROWS // _ROWS_PER_CLUSTER, WIDTH), np.float32)
    return centres[rng.integers(len(centres), size=ROWS)] + rng.standard_normal((ROWS, WIDTH), np.float32)


def _bare_search(vectors: np.ndarray) -> np.ndarray:
    unit = torch.nn.functional.normalize(torch.from_numpy(vectors).to(DEVICE))
    hits = [(queries @ unit.T).topk(K + 1).indices[:, 1:] for queries in unit.split(_QUERIES_AT_ONCE)]
    return torch.cat(hits).cpu().numpy()


def finds_neighbours(search: Callable[[np.ndarray], np.ndarray], least_recall: float) -> str:
    """`search` gives each row's `K` nearest others."""
    vectors = _vectors()
    _bare_search(vectors[:_QUERIES_AT_ONCE])
    began, true, between, found, ended = clock(), _bare_search(vectors), clock(), search(vectors), clock()
    sample = range(0, ROWS, max(ROWS // 2000, 1))
    recall = np.mean([np.isin(true[row], found[row]).mean() for row in sample])
    require(recall >= least_recall, f"It found only {recall:.2%} of the true neighbours.")
    return f"recall {recall:.4f}; {speed_beside_bare(ROWS / (ended - between), ROWS / (between - began))}"
