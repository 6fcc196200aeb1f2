"""Small seeded datasets."""

import io
import json
from pathlib import Path

import numpy as np
import PIL.Image
import pytest
from datasets import ClassLabel, Dataset, DatasetDict, Features, Image, List, Value

from hf_clsp.core.candidates import CandidateSets

TESTS = Path(__file__).parents[1]
CLASSES = ["cat", "dog", "bird", "fish"]


def oracle_cases(method):
    cases = json.loads((TESTS / "oracles" / f"{method}.json").read_text())["cases"]
    return [pytest.param(case["inputs"], case["outputs"], id=case["name"]) for case in cases]


def as_lists(sets):
    return (
        (CandidateSets.from_mask(np.asarray(sets)) if not isinstance(sets, CandidateSets) else sets)
        .to_arrow()
        .to_pylist()
    )


def typed_dataset(embeddings, sets=None, labels=None, classes=CLASSES):
    kinds = {
        "embedding": List(Value("float32"), length=len(embeddings[0])),
        "candidates": List(ClassLabel(names=classes)),
        "label": ClassLabel(names=classes),
    }
    given = {"embedding": np.asarray(embeddings).tolist(), "candidates": sets, "label": labels}
    columns = {name: list(values) for name, values in given.items() if values is not None}
    return Dataset.from_dict(columns, features=Features({name: kinds[name] for name in columns}))


def blobs(rows=120, seed=0, rate=0.5, with_sets=True):
    """Four well-separated classes in eight dimensions."""
    rng = np.random.default_rng(seed)
    labels = rng.integers(4, size=rows)
    mask = (rng.random((rows, 4)) < rate) | np.eye(4, dtype=bool)[labels]
    embeddings = 4 * np.eye(8)[labels] + rng.normal(size=(rows, 8))
    return typed_dataset(embeddings, as_lists(mask) if with_sets else None, labels.tolist())


def blob_splits(**options):
    return DatasetDict(train=blobs(**options), test=blobs(40, seed=99, with_sets=False))


def encoded(image, kind="PNG", **options):
    buffer = io.BytesIO()
    image.save(buffer, kind, **options)
    return buffer.getvalue()


def pictures(rows=24, seed=0, kind="JPEG"):
    """Noisy squares whose colour tells their class."""
    rng = np.random.default_rng(seed)
    labels = np.arange(rows) % 4
    colours = np.array([[200, 0, 0], [0, 200, 0], [0, 0, 200], [200, 200, 0]])
    pixels = (colours[labels][:, None, None] + rng.integers(50, size=(rows, 20, 20, 3))).astype(np.uint8)
    return image_dataset([encoded(PIL.Image.fromarray(square), kind, quality=97) for square in pixels], labels.tolist())


def image_dataset(files, labels=None):
    images = [None if content is None else {"bytes": content, "path": None} for content in files]
    features = Features({"img": Image(), "label": ClassLabel(names=CLASSES)})
    return Dataset.from_dict({"img": images, "label": labels or [0] * len(files)}, features=features)


def image_bytes(dataset, column="img"):
    return [image["bytes"] for image in dataset.with_format("arrow")[:][column].to_pylist()]


def vectors_of(dataset):
    return dataset.with_format("numpy")["embedding"][:]


def write_splits(data, folder):
    for split, dataset in data.items():
        dataset.to_parquet(Path(folder, f"{split}.parquet"))
    return Path(folder)


def snapshot(folder):
    return {
        path.relative_to(folder).as_posix(): path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()
    }


def named_sets(dataset, column="candidates"):
    return [dataset.features[column].feature.int2str(row) for row in dataset[column]]


def named_labels(dataset):
    return [None if label in (None, -1) else dataset.features["label"].int2str(label) for label in dataset["label"]]


def written(name, content, encoding="utf-8"):
    path = Path(name)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode(encoding))
    return path
