"""Fit a model and a reader of its inputs to the training rows, or say why they do not fit."""

from typing import Any

import numpy as np
import torch
from accelerate.utils import send_to_device
from datasets import Dataset
from transformers import PreTrainedModel, set_seed

from hf_clsp.core.columns import EMBEDDING, LABEL, TRAIN
from hf_clsp.core.errors import InputError, cause, listing
from hf_clsp.dataset.images import find_image_column
from hf_clsp.dataset.provenance import label_columns
from hf_clsp.dataset.texts import find_text_column
from hf_clsp.hub.loading import square_processor
from hf_clsp.training.config import PartialLabelConfig
from hf_clsp.training.inputs.embeddings import EmbeddingReader
from hf_clsp.training.inputs.images import ImageReader, describe_images
from hf_clsp.training.inputs.reader import Reader
from hf_clsp.training.inputs.texts import TextReader
from hf_clsp.training.models.common import Kind, class_maps, classes_of, set_classes
from hf_clsp.training.models.embedding import new_embedding_classifier
from hf_clsp.training.models.image import ImageClassifier, ImageClassifierConfig
from hf_clsp.training.models.names import OWN_MODELS, check_model_name, kind_of
from hf_clsp.training.models.plain import PlainModel, is_plain
from hf_clsp.training.models.pretrained import load_classifier, load_processor, note_processor_in_config

_SMALLEST_SIDE, _LARGEST_SIDE, _LARGEST_CONVNET_SIDE = 16, 128, 64


def fit_to_data(
    model: Any, processor: Any, dataset: Dataset, classes: list[str], args: PartialLabelConfig
) -> tuple[PreTrainedModel, Reader, Any]:
    """The model, made or loaded if it was a name; its reader; and the rows as that read them."""
    model = model if isinstance(model, torch.nn.Module) else check_model_name(model)
    kind = kind_of(model)
    column = find_input_column(dataset, kind, args.input_column, model if isinstance(model, str) else "The model")
    if args.feature_noise and kind != "embeddings":
        raise InputError(f"feature_noise is added to embeddings, and this model reads {kind}. Leave it out.")
    if isinstance(model, str):
        set_seed(args.seed)
        model = model if model in OWN_MODELS else load_classifier(model, classes)
    if not isinstance(model, str):
        model = as_classifier(model, classes)

    if kind == "embeddings":
        vectors = EmbeddingReader(None if isinstance(model, str) else getattr(model.config, "embedding_size", None))
        vectors.fit(stored := vectors.read(dataset, TRAIN))
        if isinstance(model, str):
            model = new_embedding_classifier(model, classes, vectors.mean, vectors.spread)
        elif isinstance(model, PlainModel):
            _try_out(model, vectors, dataset)
        return model, vectors, stored

    if isinstance(model, str):
        model = _new_image_classifier(model, dataset, column, classes, args.image_size)
    elif isinstance(model, PlainModel) and kind == "images" and processor is None:
        side, mean, std = describe_images(dataset, column)
        processor = square_processor(args.image_size or _fitting_side(side, _LARGEST_SIDE), mean, std)
    reader = reader_for(model, column, processor, args.image_size, args.max_length)
    _try_out(model, reader, dataset)
    return model, reader, reader.read(dataset, TRAIN)


def find_input_column(dataset: Dataset, kind: Kind, named: str | None, model: str) -> str:
    if kind == "embeddings":
        return EMBEDDING
    spell_labels = [LABEL, *label_columns({TRAIN: dataset})]
    is_images = kind == "images"
    found = (
        find_image_column(dataset, named) if is_images else find_text_column(dataset, named, spell_labels, eager=True)
    )
    if found is None:
        raise InputError(
            f"{model} reads {kind}, and there is no such column among {listing(dataset.column_names)}. Use data with "
            f"{kind}; or choose 'linear' or 'mlp', which train on embeddings of any data."
        )
    return found


def reader_for(
    model: PreTrainedModel, column: str, processor: Any = None, size: int | None = None, max_length: int | None = None
) -> Reader:
    kind = kind_of(model)
    if kind == "embeddings":
        return EmbeddingReader(getattr(model.config, "embedding_size", None))
    if size and isinstance(model, ImageClassifier):
        model.config.image_size = size
    processor = load_processor(model, kind) if processor is None else processor
    if kind == "text":
        return TextReader(column, processor, model.config, max_length)
    reader = ImageReader(column, processor)
    reader = ImageReader(column, square_processor(size, *reader.normalisation)) if size else reader
    note_processor_in_config(model.config, reader.processor)
    return reader


def _new_image_classifier(name: str, dataset: Dataset, column: str, classes: list[str], size: int | None) -> Any:
    side, mean, std = describe_images(dataset, column)
    size = size or _fitting_side(side, _LARGEST_CONVNET_SIDE if name == "convnet" else _LARGEST_SIDE)
    shape = {"network": name, "image_size": size, "image_mean": mean, "image_std": std}
    return ImageClassifier(ImageClassifierConfig(**shape, **class_maps(classes)))


def _fitting_side(side: int, largest: int) -> int:
    return min(max(side, _SMALLEST_SIDE), largest)


def as_classifier(model: Any, classes: list[str]) -> Any:
    """The user's model, once it has the data's classes in its config."""
    if is_plain(model):
        if next(model.parameters(), None) is None:
            raise InputError(f"{type(model).__name__} has no weights to train. Choose another model.")
        return PlainModel(model, classes)
    known = classes_of(model.config)
    if known == [f"LABEL_{number}" for number in range(len(classes))]:
        set_classes(model.config, classes)
    elif known != classes:
        raise InputError(
            f"The model has the classes {listing(known, most=4)}, but the data has {listing(classes, most=4)}. "
            "Give the model's name or folder instead, and it gets a new last layer."
        )
    return model


@torch.no_grad()
def _try_out(model: PreTrainedModel, reader: Reader, dataset: Dataset) -> None:
    """Find on one row, before all are decoded, that the model cannot take them."""
    inputs = reader.batch(reader.read(dataset.select(range(1)), TRAIN), np.arange(1))
    was_training, device = model.training, next(model.parameters()).device
    name = type(model.network if isinstance(model, PlainModel) else model).__name__
    try:
        logits = model.eval()(**send_to_device(inputs, device)).logits
    except (AssertionError, IndexError, KeyError, RuntimeError, TypeError, ValueError) as error:
        raise InputError(
            f"{name} cannot read the {reader.kind} of column {reader.column!r}: {cause(error)}. "
            f"{'Change --image-size, or choose' if reader.kind == 'images' else 'Choose'} another model."
        ) from error
    finally:
        model.train(was_training)
    if getattr(logits, "shape", None) != (1, count := model.config.num_labels):
        found = f"the shape {tuple(logits.shape)}" if torch.is_tensor(logits) else f"a {type(logits).__name__}"
        raise InputError(f"{name} must give a score for each of the {count} classes, but for one row it gives {found}.")
