"""The embeddings scaled to length 1. Large ones lie in a mapped file, which a machine's processes share."""

import os
from contextlib import ExitStack, suppress

import numpy as np

from hf_clsp.core.unit_vectors import normalise
from hf_clsp.core.vectors import Matrix
from hf_clsp.runtime.cache import cache_folder
from hf_clsp.runtime.mapped import is_worth_mapping, matrix_in
from hf_clsp.runtime.processes import is_first_process
from hf_clsp.runtime.sharing import team
from hf_clsp.runtime.staging import scratch_folder


def unit_copy(vectors: Matrix, places: np.ndarray | None = None) -> np.ndarray:
    """As `normalise`. In a launch, every process must call it. Without room on the disk, the copy is in memory."""
    if not is_worth_mapping(vectors.shape):
        return normalise(vectors, places)
    processes, path = team(), None
    with ExitStack() as stack:
        if is_first_process():
            with suppress(OSError):
                made = stack.enter_context(scratch_folder(cache_folder("search"))) / "unit"
                with made.open("w+b") as file:
                    normalise(vectors, places, matrix_in(file, vectors.shape))
                path = made
        # A launch numbers the processes of one machine consecutively.
        path = processes.gather(path)[processes.rank - int(os.environ["LOCAL_RANK"]) if processes.size > 1 else 0]
        mapped = np.memmap(path, np.float32, "r", shape=vectors.shape) if path and path.exists() else None
        # The file loses its name once all have opened it, and is gone when the last has let go of it.
        processes.gather(None)
    return normalise(vectors, places) if mapped is None else np.asarray(mapped)
