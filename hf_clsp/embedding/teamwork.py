"""Let the processes of a launch share a batch of `map` through the cache.

They exchange no messages: a script may map in one process while the others wait, or map other rows in each.
"""

import os
from contextlib import suppress
from dataclasses import replace

import numpy as np
from filelock import FileLock, Timeout

from hf_clsp.core.vectors import chunks
from hf_clsp.embedding.media import Shard
from hf_clsp.embedding.shards import Runner, fill_store
from hf_clsp.embedding.store import Store, read_vectors_file, require_one_width


def embed_with_others(shard: Shard, store: Store, runner: Runner) -> np.ndarray:
    """The shard's vectors. A process starts with its own part, and then takes any that no other has begun."""
    size, rank = int(os.environ.get("WORLD_SIZE", 1)), int(os.environ.get("RANK", 0))
    parts = [_part(shard, rows) for rows in chunks(shard.length, -(-shard.length // size))]
    surveys = [part.survey() for part in parts]
    vectors: dict[int, np.ndarray] = {}

    def embed(number: int) -> None:
        (path,) = fill_store(store, [parts[number]], [surveys[number]], runner, quiet=True)
        vectors[number] = read_vectors_file(path)

    if size == 1:
        embed(0)
        return vectors[0]
    own_first = [(rank + step) % len(parts) for step in range(len(parts))]
    # The second round waits for the parts that were taken. A process that dies gives up its lock.
    for patience in (0, -1):
        for number in [number for number in own_first if number not in vectors]:
            with suppress(Timeout), FileLock(store.path_of(surveys[number].keys).with_suffix(".lock"), patience):
                embed(number)
    require_one_width({part.shape[1] for part in vectors.values()})
    return np.concatenate([vectors[number] for number in range(len(parts))])


def _part(shard: Shard, rows: slice) -> Shard:
    cells = shard.cells()[rows]
    return replace(shard, cells=lambda: cells, length=len(cells), first_row=shard.first_row + rows.start)
