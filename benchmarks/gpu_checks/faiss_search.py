"""faiss on the GPU, in one process with torch: the flat index, and the kind that `auto` takes for millions of rows."""

from functools import partial

import numpy as np

from gpu_checks.jobs import check, require
from gpu_checks.machine import HAS_GPU
from gpu_checks.searching import EXACT_RECALL, K, finds_neighbours
from hf_clsp.neighbours.faiss_index import FaissIndex
from hf_clsp.neighbours.gpu import usable_gpus
from hf_clsp.neighbours.search import nearest_neighbours


def searches(factory: str, least_recall: float) -> str:
    # Pruning would only say so, and search on the CPU.
    cards = usable_gpus(K, with_torch=False).faiss_cards
    sample = np.random.default_rng(0).standard_normal((4096, 64), np.float32)
    require(FaissIndex(sample, factory, cards)._on_gpu == HAS_GPU, "faiss cannot use the GPU.")
    return finds_neighbours(partial(nearest_neighbours, k=K, index=factory), least_recall)


if __name__ == "__main__":
    check("Flat", searches, "Flat", EXACT_RECALL)
    check("IVF64,SQ8", searches, "IVF64,SQ8", 0.9)
