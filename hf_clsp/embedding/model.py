"""An encoder that is ready to run, and its small files. A run with cached embeddings reads only those."""

import json
import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from huggingface_hub import errors, hf_hub_download, try_to_load_from_cache

from hf_clsp.core.errors import InputError
from hf_clsp.dataset.images import resize
from hf_clsp.hub.client import hub_errors, says_not_found
from hf_clsp.runtime.apart import made_apart
from hf_clsp.runtime.messages import logger

# Takes a list of RGB images or of texts, and returns an array, tensor or list with one vector for each.
Encode = Callable[[list[Any]], Any]

DEFAULT_BATCH_SIZE = 32


class Model:
    def embed(self, inputs: list[Any]) -> Any:
        """Both halves of the work, on a list of images or texts."""
        return self.encode([self.prepare(item) for item in inputs])

    def prepare(self, item: Any) -> Any:
        """The work on one input that needs no weights. Several threads may do it at once, ahead of `encode`."""
        return item

    def encode(self, prepared: list[Any]) -> Any:
        raise NotImplementedError

    def batch_size(self) -> int:
        """The rows at a time that suit the model's device."""
        return DEFAULT_BATCH_SIZE


class FunctionModel(Model):
    """A function as a model. With a `side`, it gets each whole image as a square of that size."""

    def __init__(self, function: Encode, side: int | None = None) -> None:
        self._function, self._side = function, side

    def prepare(self, item: Any) -> Any:
        return resize([item], self._side)[0] if self._side else item

    def encode(self, prepared: list[Any]) -> Any:
        return self._function(prepared)


class ModelApart(Model):
    """A model in a new process, for one that must stay free of torch, or that cannot start CUDA."""

    def __init__(self, load: Callable[[], Model]) -> None:
        accelerate = sys.modules.get("accelerate") if "LOCAL_RANK" in os.environ else None
        self._model = made_apart(_load_alone, load, accelerate and str(accelerate.PartialState().device))

    def encode(self, prepared: list[Any]) -> Any:
        return self._model.embed(prepared)

    def batch_size(self) -> int:
        return self._model.batch_size()


def _load_alone(load: Callable[[], Model], device: str | None) -> Model:
    """On its parent's device, but as no member of its parent's launch, which has begun without it."""
    os.environ.update(LOCAL_RANK="-1", WORLD_SIZE="1", **({"ACCELERATE_TORCH_DEVICE": device} if device else {}))
    return load()


def model_file(location: str, revision: str | None, name: str) -> Path | None:
    """A file of a folder or of one commit of a Hub model, or None if it has no such file."""
    if Path(location).is_dir():
        return path if (path := Path(location, name)).is_file() else None
    # The cache also remembers which files a commit lacks.
    if (cached := try_to_load_from_cache(location, name, revision=revision)) is not None:
        return Path(cached) if isinstance(cached, str) else None
    with hub_errors(f"load the encoder {location!r}"):
        try:
            return Path(hf_hub_download(location, name, revision=revision))
        except errors.EntryNotFoundError as error:
            if not says_not_found(error):
                raise
            return None


def read_config(file: Path) -> dict[str, Any]:
    try:
        return json.loads(file.read_bytes())
    except ValueError as error:
        raise InputError(f"{file} is not valid JSON. Download or save the model again.") from error


def choose_prompt(location: str, revision: str | None, given: str | None) -> str:
    """The text to put before each input: `given`, or the model's own prompt of that name, or its default one."""
    if given == "":
        return given
    file = model_file(location, revision, "config_sentence_transformers.json")
    config = read_config(file) if file else {}
    name, prompts = given or config.get("default_prompt_name"), config.get("prompts") or {}
    if name not in prompts:
        return given or ""
    logger.info(f"Prompt: {prompts[name]!r}, which the encoder calls {name!r}. --prompt chooses another.")
    return prompts[name] or ""
