"""The exact search with torch, which steps in where faiss cannot use the card."""

import numpy as np

from gpu_checks.jobs import check
from gpu_checks.machine import DEVICE
from gpu_checks.searching import EXACT_RECALL, K, finds_neighbours
from hf_clsp.neighbours.indexes import Index
from hf_clsp.neighbours.torch_index import TorchIndex


def search(vectors: np.ndarray) -> np.ndarray:
    return Index(vectors, TorchIndex(vectors, DEVICE.type).search, is_exact=True).search(K, lambda share: None)


if __name__ == "__main__":
    check("exact", finds_neighbours, search, EXACT_RECALL)
