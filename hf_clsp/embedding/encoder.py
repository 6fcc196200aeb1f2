"""What an encoder is, and how the user's choice becomes one."""

import inspect
import uuid
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import PIL.Image
from datasets.fingerprint import Hasher
from huggingface_hub import get_hf_file_metadata, hf_hub_download, hf_hub_url, try_to_load_from_cache

from hf_clsp.core.errors import InputError, require_whole_number
from hf_clsp.plumbing.digests import digest, file_digest
from hf_clsp.plumbing.hub import hub_errors, looks_like_hub_id
from hf_clsp.plumbing.progress import notify

# Takes RGB images, and returns an array, tensor or list with one vector for each.
Encode = Callable[[list[PIL.Image.Image]], Any]

BLIP2 = "Salesforce/blip2-itm-vit-g"
DINOV2_SMALL = "facebook/dinov2-small"
PIXELS = "pixels"
_SHORT_NAMES = {"blip2": BLIP2, "blip-2": BLIP2}
_PIXELS_SIZE = 32
_LARGEST_SIZE = 2048


@dataclass(frozen=True)
class Encoder:
    """An encoder that is known but not yet loaded, since cached embeddings may make that unnecessary."""

    facts: dict[str, Any]
    # Differs whenever the vectors might.
    cache_key: str
    load: Callable[[], Encode]


def choose_encoder(choice: str | Path | Encode | None, image_size: int | None) -> Encoder:
    if image_size is not None:
        image_size = require_whole_number("The image size", image_size, least=1, most=_LARGEST_SIZE)
    if callable(choice):
        return _from_callable(choice, image_size)
    if choice is None:
        choice = _default_encoder()
    if not isinstance(choice, str | Path):
        raise InputError(f"An encoder is a name, a folder or a callable, not {type(choice).__name__}.")
    name = _SHORT_NAMES.get(str(choice).lower(), str(choice))
    if name.lower() == PIXELS:
        size = image_size or _PIXELS_SIZE
        return Encoder({"encoder": PIXELS, "image_size": size}, digest(PIXELS, size), lambda: partial(_pixels, size))
    return _from_checkpoint(name, image_size)


def resize(images: list[PIL.Image.Image], size: int) -> list[PIL.Image.Image]:
    """The whole of each image as a square, without cropping."""
    return [image.resize((size, size), PIL.Image.Resampling.BICUBIC) for image in images]


def _default_encoder() -> str:
    from accelerate import PartialState

    on_gpu = PartialState().device.type == "cuda"
    name = BLIP2 if on_gpu else DINOV2_SMALL
    notify(
        f"Encoder: {name}, the default {'with' if on_gpu else 'without'} a CUDA GPU. "
        "--encoder chooses another, and a smaller --image-size, such as 140, is faster."
    )
    return name


def _pixels(size: int, images: list[PIL.Image.Image]) -> np.ndarray:
    return np.stack([np.asarray(image, dtype=np.float32).ravel() / 255 for image in resize(images, size)])


def _from_checkpoint(name: str, image_size: int | None) -> Encoder:
    folder, revision = Path(name).expanduser(), None
    if (config := folder / "config.json").is_file():
        identity: object = [file_digest(path) for path in sorted(folder.iterdir()) if path.is_file()]
        name, facts = str(folder), {"encoder": folder.resolve().name, "image_size": image_size}
    elif name in (BLIP2, DINOV2_SMALL) or looks_like_hub_id(name):
        with hub_errors(f"load the encoder {name!r}", when_offline="Check the connection, or name a local folder."):
            if not try_to_load_from_cache(name, "config.json"):
                # Without a network this fails at once, where the download would retry aloud for half a minute.
                get_hf_file_metadata(hf_hub_url(name, "config.json"))
            config = Path(hf_hub_download(name, "config.json"))
        revision = config.parent.name
        identity = (name, revision)
        facts = {"encoder": name, "image_size": image_size, "revision": revision}
    else:
        raise InputError(
            f"Unknown encoder {name!r}. Give a Hub id such as {DINOV2_SMALL}, a folder with a config.json, "
            f"'blip2' or {PIXELS!r}."
        )

    # Asking transformers would import it, which a run that finds its embeddings cached has no need to do.
    if b'"blip-2"' in config.read_bytes():
        facts["feature"] = "the Q-Former's first query token"

    def load() -> Encode:
        from hf_clsp.embedding.checkpoints import load_checkpoint

        return load_checkpoint(name, revision, image_size)

    return Encoder(facts, digest(identity, image_size), load)


def _from_callable(function: Encode, image_size: int | None) -> Encoder:
    def encode(images: list[PIL.Image.Image]) -> Any:
        return function(resize(images, image_size) if image_size else images)

    name = getattr(function, "__name__", type(function).__name__)
    facts = {"encoder": f"the Python callable {name}", "image_size": image_size}
    return Encoder(facts, digest(_hash_callable(function), image_size), lambda: encode)


def _hash_callable(function: Encode) -> str:
    """Pickling knows an imported function by its name alone, so its code and the globals it reads are added."""
    inner: Any = function.func if isinstance(function, partial) else function
    inner = inner if inspect.isroutine(inner) else inner.__call__
    try:
        body = hasattr(inner, "__code__") and (
            inner.__code__,
            inner.__defaults__,
            inspect.getclosurevars(inner).globals,
        )
        return Hasher.hash((function, body))
    except Exception:  # Pickling the user's object can raise anything.
        notify("The encoder cannot be pickled, so its embeddings will not be reused by a later run.")
        return uuid.uuid4().hex
