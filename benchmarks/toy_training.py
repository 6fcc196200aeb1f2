"""Trainers on made-up rows that any method can learn from."""

from functools import cache
from typing import Any

import numpy as np
import PIL.Image
from datasets import ClassLabel, Dataset, Features, Image, List, Value
from transformers import PrinterCallback

import hf_clsp
from hf_clsp.training import PartialLabelTrainer
from hf_clsp.training.methods import find_trainer

COLOURS = {"red": (200, 50, 50), "green": (50, 200, 50), "blue": (50, 50, 200), "yellow": (200, 200, 50)}
_WIDTH = 384


@cache
def coloured_rows(count: int, side: int = 16) -> Dataset:
    """Noisy pictures of one colour each, with embeddings that tell the colour too, and uniform candidate sets."""
    rng, labels = np.random.default_rng(0), np.arange(count) % len(COLOURS)
    colours = np.array(list(COLOURS.values()))[labels, None, None]
    pixels = (colours + rng.integers(-50, 50, (count, side, side, 3))).astype(np.uint8)
    vectors = rng.normal(size=(len(COLOURS), _WIDTH))[labels] + rng.normal(size=(count, _WIDTH))
    columns = {"image": list(map(PIL.Image.fromarray, pixels)), "embedding": list(vectors), "label": labels}
    kinds = {"image": Image(), "embedding": List(Value("float32"), _WIDTH), "label": ClassLabel(names=list(COLOURS))}
    return hf_clsp.simulate(Dataset.from_dict(columns, Features(kinds)), "uniform:0.2")


def toy_trainer(method: str, model: str, rows: Dataset, batch_size: int, **settings: Any) -> PartialLabelTrainer:
    """It prints nothing, and saves only if the settings say so. The first rows serve as the test split too."""
    trainer_class = find_trainer(method)
    quiet: dict[str, Any]
    quiet = {"output_dir": "run", "save_strategy": "no", "logging_strategy": "no", "disable_tqdm": True}
    args = trainer_class.config_class(**quiet | settings, per_device_train_batch_size=batch_size)
    trainer = trainer_class(model, args, rows, rows.select(range(min(len(rows), 64))))
    trainer.remove_callback(PrinterCallback)
    return trainer
