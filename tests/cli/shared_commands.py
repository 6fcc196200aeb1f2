"""Run under `accelerate launch`, or alone: each command line of the file that is named, with small units of work.

Each machine has its own cache, and each process notes how much it embedded and multiplied.
"""

import json
import os
import sys
from pathlib import Path

import datasets

from hf_clsp.cli.main import main
from hf_clsp.embedding import encoder, shards
from hf_clsp.neighbours import cells, indexes, tiles
from hf_clsp.neighbours import search as neighbours

SMALL_UNITS = [
    (shards, "ROWS_PER_SHARD", 50),
    (shards, "FEWEST_ROWS_FOR_TRIAL", 50),
    (encoder, "has_bfloat16", lambda: True),
    (neighbours, "_FEW_ROWS", 200),
    (tiles, "_ROWS_PER_BLOCK", 256),
    (cells, "_SIMILARITIES_PER_BATCH", 20_000),
    (cells, "_ROWS_PER_ASSIGNMENT", 256),
    (indexes, "_QUERIES_PER_BATCH", 16),
]
COUNTED = [(shards, "_as_vectors"), (tiles, "merged"), (cells.Cells, "_search"), (indexes.Index, "_search")]


def count_calls(set_attribute):
    calls = []
    for module, name, value in SMALL_UNITS:
        set_attribute(module, name, value)
    for number, (owner, name) in enumerate(COUNTED):
        function = getattr(owner, name)
        set_attribute(owner, name, lambda *args, f=function, n=number: calls.append(n) or f(*args))
    return calls


if __name__ == "__main__":
    from accelerate import PartialState

    rank, calls = os.environ["RANK"], count_calls(setattr)
    datasets.config.HF_DATASETS_CACHE = Path(f"cache-{rank}").absolute()
    PartialState()
    statuses = [main(line.split()) for line in Path(sys.argv[1]).read_text().splitlines()]
    Path(f"work-{rank}.json").write_text(json.dumps([statuses, [calls.count(n) for n in range(len(COUNTED))]]))
