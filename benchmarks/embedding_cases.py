"""What `embed` costs around its encoder, and what bfloat16 changes. Each case prints JSON, for benchmarks/speed.py.

Usage: python benchmarks/embedding_cases.py sleeping VOC_TAR | weeks ROWS | rounding DATA
"""

import io
import json
import sys
import tarfile
import time
from collections.abc import Callable
from typing import Any

import numpy as np
import PIL.Image
import pyarrow as pa
from datasets import Dataset, Features, Image

from hf_clsp import embed, load
from hf_clsp.dataset.provenance import provenance_of
from hf_clsp.dataset.tables import read_embeddings
from hf_clsp.embedding.choices import DINOV2_SMALL, MINILM, SIGLIP
from hf_clsp.neighbours.search import find_neighbours

PHOTOS, WIDTH = 1000, 384


def timed(data: Dataset, encoder: Any, clock: Callable[[], float]) -> float:
    start = clock()
    embed(data, encoder)
    return clock() - start


def sleeping(archive: str) -> dict[str, float]:
    """The encoder sleeps half as long again as one thread takes to decode the photos, and at least 2 s."""
    with tarfile.open(archive) as tar:
        photos = [file.read() for member in tar if member.name.endswith(".jpg") and (file := tar.extractfile(member))]
    # A comment after the first marker makes each copy another file.
    files = [(photo := photos[n % len(photos)])[:2] + b"\xff\xfe\0\6%04d" % n + photo[2:] for n in range(PHOTOS)]
    start = time.perf_counter()
    for content in files:
        PIL.Image.open(io.BytesIO(content)).convert("RGB")
    decoding = time.perf_counter() - start
    sleep = max(1.5 * decoding, 2)

    def encoder(images: list[PIL.Image.Image]) -> np.ndarray:
        time.sleep(sleep * len(images) / PHOTOS)
        return np.ones((len(images), WIDTH))

    data = Dataset.from_dict({"image": [{"bytes": content} for content in files]}, Features({"image": Image()}))
    return {"decoding": decoding, "sleep": sleep, "embed": timed(data, encoder, time.perf_counter)}


class Counting:
    rows = 0

    def __call__(self, texts: list[str]) -> np.ndarray:
        self.rows += len(texts)
        return np.ones((len(texts), WIDTH), dtype=np.float32)


def weeks(rows: str) -> dict[str, Any]:
    """The CPU seconds and the rows embedded of a first run, and of runs on the same rows changed."""
    numbers = np.arange(10, int(rows) + 10)
    cases = {"first run": numbers, "unchanged": numbers, "ten rows at the top": np.r_[:10, numbers]}
    cases["shuffled"] = np.random.default_rng(0).permutation(numbers)
    results = {}
    for name, order in cases.items():
        seconds = timed(
            Dataset(pa.table({"text": pa.array(order).cast(pa.string())})), encoder := Counting(), time.process_time
        )
        results[name] = seconds, encoder.rows
    return results


def neighbours_kept(exact: np.ndarray, other: np.ndarray) -> float:
    """The share of each row's ten nearest neighbours that are the same."""
    first, second = (find_neighbours(vectors, 10, "exact").rows for vectors in (exact, other))
    return float((first[:, :, None] == second[:, None]).any(axis=2).mean())


def rounding(data: str) -> dict[str, tuple[str, float]]:
    """For each encoder and data, what `auto` takes, and the neighbours that bfloat16 keeps."""
    rng, e5 = np.random.default_rng(0), "intfloat/e5-small-v2"
    questions = load(f"{data}/banking77/train.csv")["train"].shuffle(0).take(1000)
    orders = [f"Order {n} of {n % 28 + 1} May was sent to warehouse {n % 41}." for n in rng.permutation(10**5)[:1000]]
    rows = {"banking77": questions, "orders": Dataset.from_dict({"text": orders})}
    rows["CIFAR-10"] = load(f"{data}/cifar10-images", limit=300)["train"]
    cases = [(MINILM, "orders", None), (e5, "banking77", None), (e5, "orders", None)]
    cases += [("sentence-transformers/all-mpnet-base-v2", "banking77", None)]
    on_pictures = [(name, "CIFAR-10", 112) for name in (DINOV2_SMALL, SIGLIP, "microsoft/resnet-50")]
    results = {}
    for encoder, name, size in [*cases, *on_pictures]:
        *both, chosen = (
            embed(rows[name], encoder, image_size=size, precision=p) for p in ("float32", "bfloat16", None)
        )
        kept = neighbours_kept(*(read_embeddings(each)[:] for each in both))
        results[f"{encoder} on {name}"] = provenance_of({"train": chosen})["embedding"]["precision"], kept
    return results


CASES: dict[str, Callable[[str], object]] = {"sleeping": sleeping, "weeks": weeks, "rounding": rounding}

if __name__ == "__main__":
    print(json.dumps(CASES[sys.argv[1]](sys.argv[2])))
