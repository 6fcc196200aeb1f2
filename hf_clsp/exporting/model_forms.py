"""The forms in which a trained model can be exported, by what it is made of."""

import copy
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from datasets import Dataset
from torch import nn

from hf_clsp.core.columns import EMBEDDING
from hf_clsp.core.errors import InputError, option
from hf_clsp.embedding.encoder import PIXELS, Encoder, check_image_size, recorded_encoder
from hf_clsp.embedding.numeric import divisors
from hf_clsp.exporting.portable.form import Form, Head, Takes, trial_numbers, trial_pictures, trial_texts
from hf_clsp.exporting.portable.onnx_forms import Columns, OnnxForNumbers, OnnxForPictures, PictureNetwork
from hf_clsp.exporting.portable.pipeline_forms import EncoderPipelineForm, PipelineForm, fits_a_pipeline
from hf_clsp.exporting.portable.resizing import colour_scale
from hf_clsp.hub.loading import square_processor
from hf_clsp.runtime.messages import logger
from hf_clsp.training.models.common import classes_of, set_classes
from hf_clsp.training.models.embedding import EmbeddingClassifier
from hf_clsp.training.models.image import ImageClassifier
from hf_clsp.training.models.names import kind_of
from hf_clsp.training.models.pretrained import load_classifier, load_processor, note_processor_in_config


@dataclass(frozen=True, eq=False)
class Portable:
    classes: list[str]
    takes: Takes
    # The one that is easiest to use comes first.
    forms: list[Form]
    # The same made-up rows twice: as the forms take them, and as `predict` does.
    trial_inputs: Any
    trial_rows: Dataset
    # The encoder whose weights the forms contain.
    encoder: Encoder | None = None


def portable_forms(name: str, record: dict[str, Any], encoder: str | Path | None, image_size: int | None) -> Portable:
    if callable(encoder):
        raise InputError("A Python function cannot be exported. Give the encoder as a Hub id or a folder.")
    kind, facts = kind_of(name), record.get("provenance", {}).get("embedding", {})
    has_encoder = encoder is not None or "encoder" in facts
    if encoder is not None and (kind != "embeddings" or "standardised" in facts):
        raise InputError(f"This model was not trained on an encoder's embeddings. Leave out {option('encoder')}.")
    if check_image_size(image_size):
        if encoder is None:
            raise InputError(f"{option('image_size')} describes {option('encoder')}. Give both, or neither.")
        facts = facts | {"image_size": image_size}

    model = load_classifier(name).eval()
    classes = classes_of(model.config)
    if kind == "text":
        return _for_text(classes, PipelineForm(classes, model, load_processor(model, kind)))
    if kind == "images":
        return _for_pictures(classes, *_whole_image_model(classes, model))
    inputs = record.get("inputs", {})
    head = _head_of(model, unit_length=has_encoder and bool(facts.get("unit_length") or inputs.get("unit_length")))
    if has_encoder:
        return _with_encoder(classes, head, facts, encoder, inputs.get("embedded"))
    return _for_columns(classes, head, facts) if "standardised" in facts else _for_embeddings(classes, head)


def _head_of(model: EmbeddingClassifier, *, unit_length: bool) -> Head:
    layers = [layer for layer in (*model.hidden, model.classifier) if not isinstance(layer, nn.Dropout)]
    return Head(unit_length, model.mean, model.spread, layers, model.kernel)


def _whole_image_model(classes: list[str], model: Any) -> list[Form]:
    processor = load_processor(model, "images")
    note_processor_in_config(model.config, processor)
    network = PictureNetwork(model, lambda pixels: model(pixel_values=pixels).logits)
    as_onnx = OnnxForPictures(classes, None, network, processor)
    return [as_onnx] if isinstance(model, ImageClassifier) else [PipelineForm(classes, model, processor), as_onnx]


def _with_encoder(
    classes: list[str], head: Head, facts: dict[str, Any], given: str | Path | None, medium: str | None
) -> Portable:
    if medium is None:
        # The rows had embeddings only. An encoder that cannot load as one for pictures is one for text.
        with suppress(InputError):
            return _with_image_encoder(classes, head, _find_encoder(facts, given, for_text=False))
    if medium == "images":
        return _with_image_encoder(classes, head, _find_encoder(facts, given, for_text=False))

    # It takes seconds to import, which only text models should spend.
    from hf_clsp.exporting.portable.sentence_form import SentenceForm

    encoder = _find_encoder(facts, given, for_text=True)
    loaded: Any = encoder.load()
    return replace(_for_text(classes, SentenceForm(classes, loaded.model, head)), encoder=encoder)


def _with_image_encoder(classes: list[str], head: Head, encoder: Encoder) -> Portable:
    if encoder.facts["encoder"] == PIXELS:
        return _for_pictures(classes, OnnxForPictures(classes, head, square=encoder.facts["image_size"]))
    loaded: Any = encoder.load()
    network = PictureNetwork(loaded.model, lambda pixels: loaded.features(pixel_values=pixels))
    forms: list[Form] = [OnnxForPictures(classes, head, network, loaded.processor, loaded.square)]
    if fits_a_pipeline(loaded.model, head):
        forms.insert(0, _as_pipeline(classes, head, loaded))
    return replace(_for_pictures(classes, *forms), encoder=encoder)


def _as_pipeline(classes: list[str], head: Head, loaded: Any) -> Form:
    config, processor = copy.deepcopy(loaded.model.config), loaded.processor
    set_classes(config, classes)
    config.problem_type = None
    if loaded.square:
        black, span = colour_scale(processor)
        processor = square_processor(loaded.square, (-black / span).tolist(), (1 / span).tolist())
        note_processor_in_config(config, processor)
    return EncoderPipelineForm(classes, loaded.model, processor, head, config)


def _find_encoder(facts: dict[str, Any], given: str | Path | None, *, for_text: bool) -> Encoder:
    if (encoder := recorded_encoder(facts, given, for_text=for_text)) is not None:
        return encoder
    problem = "which is not on this machine" if "weights" in facts else "and Python code cannot be exported"
    raise InputError(
        f"The model was trained on embeddings from {facts['encoder']!r}, {problem}. "
        f"Give the encoder's folder or Hub id with {option('encoder')}."
    )


def _for_text(classes: list[str], *forms: Form) -> Portable:
    texts = trial_texts(classes)
    return Portable(classes, "text", list(forms), texts, Dataset.from_dict({"text": texts}))


def _for_pictures(classes: list[str], *forms: Form) -> Portable:
    pictures = trial_pictures()
    return Portable(classes, "images", list(forms), pictures, Dataset.from_dict({"image": pictures}))


def _for_columns(classes: list[str], head: Head, facts: dict[str, Any]) -> Portable:
    mean, spread = (np.array(facts[name], dtype=float) for name in ("mean", "spread"))
    columns = Columns(facts["standardised"], mean, divisors(facts), facts.get("constant"))
    rows = trial_numbers(mean, spread)
    # The record does not say which columns held lists. Any way of dividing the numbers gives the same embedding.
    parts = np.array_split(rows, len(columns.names), axis=1)
    table = {name: part if part.shape[1] > 1 else part[:, 0] for name, part in zip(columns.names, parts, strict=True)}
    return Portable(classes, "columns", [OnnxForNumbers(classes, head, columns)], rows, Dataset.from_dict(table))


def _for_embeddings(classes: list[str], head: Head) -> Portable:
    logger.info(
        "The model was trained on embeddings that came with the data, so the exported model takes such embeddings. "
        f"To make it take texts or pictures, name their encoder with {option('encoder')}."
    )
    rows = trial_numbers(head.mean.numpy(), head.spread.numpy())
    return Portable(classes, "embeddings", [OnnxForNumbers(classes, head)], rows, Dataset.from_dict({EMBEDDING: rows}))
