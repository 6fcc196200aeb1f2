"""Classify new rows with a saved model."""

# ruff: noqa: E402
from hf_clsp.runtime.apart import require_room_for_torch

require_room_for_torch()

import copy
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import torch
from accelerate import PartialState
from datasets import ClassLabel, Dataset, DatasetDict, List, Value
from huggingface_hub import hf_hub_download, snapshot_download
from huggingface_hub.errors import EntryNotFoundError

from hf_clsp.core.columns import EMBEDDING, find_column
from hf_clsp.core.errors import PLACE, InputError, cause, require_whole_number
from hf_clsp.core.manifest import RECORD_NAME
from hf_clsp.dataset.provenance import with_provenance
from hf_clsp.dataset.tables import Splits, one_column, set_aside, with_columns, without_columns
from hf_clsp.embedding.encoder import check_image_size
from hf_clsp.embedding.model import Encode
from hf_clsp.hub.client import hub_errors
from hf_clsp.hub.loading import without_transformers_bars
from hf_clsp.hub.model_folder import read_record
from hf_clsp.runtime.progress import progress
from hf_clsp.sources.frames import is_split_mapping, is_table
from hf_clsp.sources.options import SourceOptions
from hf_clsp.sources.source import places_of
from hf_clsp.sources.splits import as_splits
from hf_clsp.sources.unlabelled import read_unlabelled
from hf_clsp.training.data import Examples
from hf_clsp.training.fitting import find_input_column, reader_for
from hf_clsp.training.inputs.reader import Reader
from hf_clsp.training.model_inputs import with_matrix_as_trained, with_models_embeddings
from hf_clsp.training.models.common import classes_of
from hf_clsp.training.models.names import OWN_MODELS, check_model_name, kind_of, location_of
from hf_clsp.training.models.plain import load_plain_model
from hf_clsp.training.models.pretrained import load_classifier
from hf_clsp.training.scoring import score_rows

PREDICTION, CONFIDENCE, TOP_LABELS, TOP_CONFIDENCES = "prediction", "confidence", "top_labels", "top_confidences"
_BATCH_SIZE = 64


def predict(
    model: str | Path,
    data: Any,
    *,
    top_k: int = 1,
    column: str | None = None,
    encoder: str | Path | Encode | None = None,
    image_size: int | None = None,
    network: torch.nn.Module | None = None,
) -> Dataset | DatasetDict:
    """Return the rows with a `prediction`, a `ClassLabel`, and its `confidence`, the model's probability for it.

    A model that was trained on embeddings takes the raw images, texts or numeric columns too: they are embedded as
    its training rows were.

    Args:
        model: A model's folder or Hub id.
        data: A `Dataset`, a pandas frame or a dict of columns; a `DatasetDict`, which gives one back; a source that
            `load` reads, whose splits come back as a `DatasetDict` if there are several; or texts, pictures' paths,
            `PIL` images or rows of numbers, alone or in a list, an array or a pandas series.
        top_k: Above 1, also give this number of `top_labels` with their `top_confidences`.
        column: The images or texts, where several columns could be.
        encoder: What made the model's embeddings, where its record cannot say: a callable, a folder that has moved,
            or whatever made embeddings that came with the data.
        image_size: The size at which such an encoder saw its images, if not its own.
        network: For a model that was trained as a plain `nn.Module`, an object of its class. It is not changed.
    """
    predictor = Predictor(model, top_k=top_k, column=column, encoder=encoder, image_size=image_size, network=network)
    if is_table(data) and not isinstance(data, np.ndarray):
        splits = predictor.predict(as_splits(data, needs_train=False))
    else:
        splits = predictor.predict(predictor.read(data, SourceOptions()), is_bare=not isinstance(data, str | Path))
    return DatasetDict(splits) if is_split_mapping(data) or len(splits) > 1 else next(iter(splits.values()))


class Predictor:
    """A saved model, with what its record says of its inputs."""

    @without_transformers_bars()
    def __init__(
        self,
        model: str | Path,
        *,
        top_k: int,
        column: str | None,
        encoder: str | Path | Encode | None,
        image_size: int | None,
        network: torch.nn.Module | None = None,
    ) -> None:
        self._top_k = require_whole_number("top_k", top_k, least=1)
        name = saved_model(model)
        self._record, self._column, self._encoder = record_of(name), column, encoder
        self._model = _load(name, self._record, network).to(PartialState().device)
        self._kind = kind_of(self._model)
        if self._kind != "embeddings" and (encoder is not None or image_size is not None):
            raise InputError(f"This model reads {self._kind} itself. Leave out the encoder and the image size.")
        if check_image_size(image_size):
            self._record.setdefault("provenance", {}).setdefault("embedding", {})["image_size"] = image_size

    def read(self, given: Any, options: SourceOptions) -> Splits:
        embedded = self._record.get("inputs", {}).get("embedded")
        is_numeric = "standardised" in self._record.get("provenance", {}).get("embedding", {})
        found = read_unlabelled(given, options, may_be_text="images" not in (self._kind, embedded) and not is_numeric)
        if len(next(iter(found.splits.values()))) == 0 and len(found.splits) == 1:
            raise InputError("There is nothing to predict: the input has no rows.")
        return with_provenance(as_splits(found.splits, needs_train=False), found.provenance)

    @without_transformers_bars()
    def predict(self, splits: Splits, *, is_bare: bool = False) -> Splits:
        """`is_bare` says that the user gave no column names, so numbers may be embeddings or raw features."""
        with places_of(splits):
            inputs, first = splits, next(iter(splits.values()))
            if self._kind == "embeddings":
                if is_bare and first.column_names == [EMBEDDING]:
                    inputs = with_matrix_as_trained(splits, self._record)
                inputs = with_models_embeddings(inputs, self._record, self._encoder, self._column)
            as_trained = find_column(self._record.get("inputs", {}).get("column", ""), first.column_names)
            reader = reader_for(
                self._model, find_input_column(first, self._kind, self._column or as_trained, "The model")
            )
            added = {split: self._columns(reader, dataset, split) for split, dataset in inputs.items()}
        return {split: _with_added(without_columns(dataset, PLACE), added[split]) for split, dataset in splits.items()}

    def _columns(self, reader: Reader, dataset: Dataset, split: str) -> list[Dataset]:
        examples, classes = Examples(reader, reader.read(dataset, split)), classes_of(self._model.config)
        count = min(self._top_k, len(classes))
        with progress("Predicting", len(examples)) as bar:

            def best(logits: torch.Tensor, _: object) -> torch.Tensor:
                bar.update(len(logits))
                chances, labels = logits.float().softmax(dim=1).topk(count)
                return torch.stack([chances, labels.to(chances)], dim=1)

            scored = np.concatenate(score_rows(self._model, examples, np.arange(len(examples)), _BATCH_SIZE, best))
        chances, labels = scored[:, 0].astype(float).round(6), scored[:, 1].astype(np.int64)
        # ImageNet has two classes called crane, which a ClassLabel does not allow.
        names = [name if classes.index(name) == n else f"{name} ({n})" for n, name in enumerate(classes)]
        label, share = ClassLabel(names=names), Value("float64")
        columns = [
            one_column(PREDICTION, pa.array(labels[:, 0]), label),
            one_column(CONFIDENCE, pa.array(chances[:, 0]), share),
        ]
        if self._top_k > 1:
            columns.append(one_column(TOP_LABELS, pa.array(labels.tolist()), List(label)))
            columns.append(one_column(TOP_CONFIDENCES, pa.array(chances.tolist()), List(share)))
        return columns


def _with_added(dataset: Dataset, added: list[Dataset]) -> Dataset:
    for name in (part.column_names[0] for part in added):
        dataset = set_aside(dataset, name) if name in dataset.column_names else dataset
    return with_columns(dataset, *added)


def _load(name: str, record: dict[str, Any], network: torch.nn.Module | None) -> Any:
    if record.get("export", {}).get("runtime") not in (None, "transformers"):
        raise InputError(
            f"{name} is an exported model, and its README.md shows how to run it. Give predict the folder that train "
            "wrote."
        )
    if not record.get("plain_module"):
        if network is not None:
            raise InputError("This model was not trained as a plain nn.Module. Leave out network=.")
        return load_classifier(name)
    own_class = record["model_class"]
    if network is None:
        raise InputError(
            f"The model is your own {own_class}, and its folder holds only the weights. In Python, give "
            f"hf_clsp.predict an object of that class as network=."
        )
    with hub_errors(f"load the model {name!r}"):
        folder = name if Path(name).is_dir() else snapshot_download(name)
    try:
        return load_plain_model(copy.deepcopy(network), Path(folder))
    except RuntimeError as error:
        raise InputError(f"The saved weights of {own_class} do not fit the network ({cause(error)}).") from error


def saved_model(model: str | Path) -> str:
    with suppress(InputError):
        # A folder may well be called `linear`.
        name = check_model_name(Path(model) if Path(model).expanduser().is_dir() else model)
        if name not in OWN_MODELS:
            return name
    raise InputError(f"There is no saved model at {str(model)!r}. Give the folder that train wrote, or its Hub id.")


def record_of(name: str) -> dict[str, Any]:
    """Empty for a classifier that hf_clsp did not train."""
    if not (folder := Path(location_of(name))).is_dir():
        with hub_errors(f"load the model {name!r}"):
            try:
                folder = Path(hf_hub_download(name, RECORD_NAME)).parent
            except EntryNotFoundError:
                return {}
    return read_record(folder, "model") or {}
