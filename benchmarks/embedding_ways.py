"""The ways to embed a file, for benchmarks/speed.py. Each saves its vectors, and prints its CPU seconds on one thread.

Usage: python benchmarks/embedding_ways.py WAY FILE ROWS VECTORS.npy
FILE is a CSV file with a column `text`, or a Parquet file with a column `img`.
"""

import io
import json
import sys
import tempfile
import time
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import PIL.Image
import torch
from sentence_transformers import SentenceTransformer
from transformers import AutoImageProcessor, AutoModel, AutoTokenizer

from hf_clsp.embedding.choices import DINOV2_SMALL, MINILM

BATCH_SIZE = 32
# The bare model is faster on this many pictures than on 32.
BEST_FOR_PICTURES = 8


def read(file: str, rows: int) -> list[Any]:
    if file.endswith(".csv"):
        return pd.read_csv(file)["text"][:rows].tolist()
    return [PIL.Image.open(io.BytesIO(cell["bytes"])).convert("RGB") for cell in pd.read_parquet(file)["img"][:rows]]


def model_of(items: list[Any]) -> str:
    return MINILM if isinstance(items[0], str) else DINOV2_SMALL


def batches_of(items: list[Any], size: int) -> list[Any]:
    parts = [items[start : start + size] for start in range(0, len(items), size)]
    if model_of(items) == MINILM:
        tokenizer = AutoTokenizer.from_pretrained(MINILM)
        return [tokenizer(part, padding=True, truncation=True, return_tensors="pt") for part in parts]
    processor = AutoImageProcessor.from_pretrained(DINOV2_SMALL)
    return [processor(part, return_tensors="pt") for part in parts]


def loop(items: list[Any]) -> np.ndarray:
    """As the models' cards show it."""
    model, vectors = AutoModel.from_pretrained(model_of(items)), []
    for batch in batches_of(items, BATCH_SIZE):
        output, mask = model(**batch), batch.get("attention_mask")
        vectors.append(output.pooler_output if mask is None else (output.last_hidden_state * mask[..., None]).sum(1))
    return torch.cat(vectors).numpy()


def bare_seconds(items: list[Any], precision: str) -> float:
    """Only the passes, on tensors that are ready, with texts in the order of their tokens."""
    model, size = AutoModel.from_pretrained(model_of(items)), BEST_FOR_PICTURES
    if model_of(items) == MINILM:
        lengths = [len(tokens) for tokens in AutoTokenizer.from_pretrained(MINILM)(items)["input_ids"]]
        items, size = [items[row] for row in np.argsort(lengths)], BATCH_SIZE
    batches = batches_of(items, size)
    with torch.autocast("cpu", enabled=precision == "bfloat16"):
        model(**batches[0])
        start = time.process_time()
        for batch in batches:
            model(**batch)
    return time.process_time() - start


def command(file: str, rows: int, precision: str) -> np.ndarray:
    from hf_clsp.cli.main import main

    with tempfile.TemporaryDirectory() as out, redirect_stdout(sys.stderr):
        if main(["embed", file, "--limit", str(rows), "--precision", precision, "--out", out]):
            raise SystemExit(1)
        return np.stack(pd.read_parquet(sorted(Path(out).glob("*/train-*")), columns=["embedding"])["embedding"])


@torch.no_grad()
def seconds(way: str, file: str, rows: int, vectors: str) -> float:
    start, (name, _, precision) = time.process_time(), way.partition(":")
    if name == "bare":
        return bare_seconds(read(file, rows), precision)
    if name == "embed":
        found = command(file, rows, precision)
    elif name == "loop":
        found = loop(read(file, rows))
    else:
        found = SentenceTransformer(model_of(items := read(file, rows))).encode(items)
    np.save(vectors, found)
    return time.process_time() - start


if __name__ == "__main__":
    torch.set_num_threads(1)
    work = seconds(sys.argv[1], sys.argv[2], int(sys.argv[3]), sys.argv[4])
    print(json.dumps({"work": work, "whole": time.process_time()}))
