"""What is written down of a run, in `training.json`."""

import json
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

from datasets import Dataset
from transformers import TrainingArguments

from hf_clsp.core.arrow_types import is_text
from hf_clsp.core.columns import CANDIDATES, EMBEDDING, ORIGINAL_CANDIDATES, TRAIN
from hf_clsp.core.provenance import without_voters_columns
from hf_clsp.dataset.provenance import checked_provenance, trace_source
from hf_clsp.dataset.tables import arrow_column, column_type
from hf_clsp.training.config import PartialLabelConfig
from hf_clsp.training.data import Examples
from hf_clsp.training.inputs.embeddings import has_unit_length
from hf_clsp.training.models.names import check_model_name
from hf_clsp.training.models.plain import PlainModel

# Those of TrainingArguments that decide the weights. The others may hold paths and tokens.
_TRAINER_SETTINGS = (
    *("num_train_epochs", "max_steps", "per_device_train_batch_size", "gradient_accumulation_steps"),
    *("optim", "optim_args", "learning_rate", "weight_decay", "adam_beta1", "adam_beta2", "adam_epsilon"),
    *("lr_scheduler_type", "lr_scheduler_kwargs", "warmup_steps", "max_grad_norm", "dataloader_drop_last"),
    *("seed", "data_seed", "mixed_precision"),
)
# While these are not set, they leave a run's digest as it was before they existed, so its checkpoints are found.
_ADDED_SETTINGS = ("feature_noise", "start_from_beliefs", "held_out_share")


@dataclass(frozen=True)
class Fingerprint:
    method: str
    # A digest of the sets, beliefs and answers. With `method`, it is what a checkpoint must match.
    targets: str
    # The same for two runs only if they would end with the same weights.
    training: str
    # With `training`, all that the measures depend on.
    measuring: str


def method_name(trainer_class: type) -> str:
    """`pico` for `PicoTrainer`."""
    return (trainer_class.__name__.removesuffix("Trainer") or trainer_class.__name__).lower()


def model_name(model: Any) -> str:
    """Of a folder only the last name: the rest of a path is private, and means nothing elsewhere."""
    if isinstance(model, str | Path):
        name = check_model_name(model)
    else:
        name = getattr(getattr(model, "config", None), "name_or_path", "")
        name = str(Path(name).absolute()) if name and Path(name).is_dir() else name or type(model).__name__
    return Path(name).name if Path(name).is_absolute() else name


def recorded_settings(args: PartialLabelConfig) -> dict[str, Any]:
    inherited = {setting.name for setting in fields(TrainingArguments)}
    own = [setting.name for setting in fields(args) if setting.name not in inherited]
    values = {name: getattr(args, name) for name in (*_TRAINER_SETTINGS, *own)}
    return json.loads(json.dumps(values, default=lambda value: value.item() if hasattr(value, "item") else str(value)))


def deciding_settings(args: PartialLabelConfig) -> dict[str, Any]:
    settings = recorded_settings(args)
    return {name: value for name, value in settings.items() if value is not None or name not in _ADDED_SETTINGS}


def describe_data(dataset: Dataset, examples: Examples, candidates_column: str, model: Any) -> dict[str, Any]:
    provenance, reader, sets = checked_provenance({TRAIN: dataset}), examples.reader, examples.sets
    assert sets is not None
    if "source" not in provenance and (source := trace_source(dataset)):
        provenance = {"source": source} | provenance
    if candidates_column == ORIGINAL_CANDIDATES:
        provenance.pop("pruning", None)
    embedded = None
    if (
        reader.kind == "embeddings"
        and (column := provenance.get("embedding", {}).get("column", "")) in dataset.column_names
    ):
        embedded = "text" if is_text(column_type(dataset, column)) else "images"
    embeddings = dataset.info.features.get(EMBEDDING)
    is_unit = reader.kind == "embeddings" and has_unit_length(examples.stored)
    return {
        "inputs": {"kind": reader.kind, "column": reader.column, "embedded": embedded, "unit_length": is_unit},
        "model_class": type(model.network if isinstance(model, PlainModel) else model).__name__,
        "plain_module": isinstance(model, PlainModel),
        "num_classes": sets.num_classes,
        "mean_candidates": float(sets.sizes.mean()),
        "was_pruned": candidates_column == CANDIDATES and _was_pruned(dataset),
        "embedding_size": getattr(reader, "width", None) or max(getattr(embeddings, "length", 0), 0) or None,
        "provenance": without_voters_columns(provenance),
    }


def _was_pruned(dataset: Dataset) -> bool:
    if ORIGINAL_CANDIDATES not in dataset.column_names:
        return False
    return not arrow_column(dataset, CANDIDATES).equals(arrow_column(dataset, ORIGINAL_CANDIDATES))
