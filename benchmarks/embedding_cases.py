"""What `embed` costs around its encoder. Each case prints JSON, for benchmarks/speed.py.

Usage: python benchmarks/embedding_cases.py sleeping VOC_TAR | weeks ROWS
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

from hf_clsp import embed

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


if __name__ == "__main__":
    print(json.dumps(sleeping(sys.argv[2]) if sys.argv[1] == "sleeping" else weeks(sys.argv[2])))
