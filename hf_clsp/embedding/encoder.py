"""What an encoder is, and how the user's choice, or the record in a provenance, becomes one."""

import inspect
import os
import uuid
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import PIL.Image

from hf_clsp.core.digests import digest, file_digest
from hf_clsp.core.errors import InputError, option, require_whole_number
from hf_clsp.dataset.internals import Hasher
from hf_clsp.embedding.choices import (
    AUTO,
    BFLOAT16,
    BLIP2,
    DINOV2_SMALL,
    FULL,
    MINILM,
    PIXELS,
    RESNET_I,
    SHORT_NAMES,
    cuda_bytes,
    default_precision,
    full_name,
    has_bfloat16,
)
from hf_clsp.embedding.model import Encode, FunctionModel, Model, choose_prompt, read_config
from hf_clsp.hub.client import fetch_model_config, looks_like_hub_id
from hf_clsp.runtime.cache import cache_folder, caching
from hf_clsp.runtime.messages import logger

_PIXELS_SIZE = 32
# The authors' program shows ResNet-I the whole image at this size, and not a centre crop.
_RESNET_I_SIZE = 224
_LARGEST_SIZE = 2048
# Its weights take 4.7 GB, and the rest is for CUDA itself and a batch.
_BYTES_FOR_BLIP2 = 7e9


@dataclass(frozen=True)
class Encoder:
    """An encoder that is known but not yet loaded, since cached embeddings may make that unnecessary."""

    facts: dict[str, Any]
    # Differs whenever the vectors might.
    cache_key: str
    load: Callable[[], Model]
    # Whether it pads the texts of a batch to one length.
    pads: bool = False
    # Whether `load` does. It can then be pickled, to run in another process.
    imports_torch: bool = False
    # Whether the model's vectors are scaled to length 1 afterwards. The cache holds them as they came.
    unit_length: bool = False
    # For an encoder of pictures: its other half, which puts texts into the same space.
    load_for_words: Callable[[], Model] | None = None
    # The same in bfloat16, if the precision was left open and this CPU is faster in it.
    faster: "Encoder | None" = None


def check_image_size(image_size: int | None) -> int | None:
    return (
        None if image_size is None else require_whole_number("The image size", image_size, least=1, most=_LARGEST_SIZE)
    )


def choose_encoder(
    choice: str | Path | Encode | None,
    image_size: int | None,
    *,
    for_text: bool,
    revision: str | None = None,
    precision: str | None = None,
    prompt: str | None = None,
) -> Encoder:
    image_size = check_image_size(image_size)
    if for_text and (image_size is not None or str(choice).lower() == PIXELS):
        raise InputError(f"--image-size and {PIXELS!r} are for images, and this data has text. Leave them out.")
    if precision not in (None, AUTO, FULL) and (callable(choice) or str(choice).lower() == PIXELS):
        raise InputError("--precision is for an encoder from the Hub or a folder. Leave it out.")
    if not isinstance(prompt, str | None):
        raise InputError(f"A prompt is a text, not {type(prompt).__name__}.")
    if prompt and (callable(choice) or not for_text):
        raise InputError("--prompt is for a text encoder from the Hub or a folder. Leave it out.")
    if callable(choice):
        return _from_callable(choice, image_size)
    if choice is None and for_text:
        logger.info(f"Encoder: {MINILM}, the default for text. --encoder chooses another.")
    if choice is None:
        choice = MINILM if for_text else _default_encoder()
    if not isinstance(choice, str | Path):
        raise InputError(f"An encoder is a name, a folder or a callable, not {type(choice).__name__}.")
    if (short := str(choice).lower()) == PIXELS:
        size = image_size or _PIXELS_SIZE
        facts = {"encoder": PIXELS, "image_size": size}
        return Encoder(facts, digest(PIXELS, size), partial(FunctionModel, _pixels, size))
    if short == "albef":
        raise InputError(
            "ALBEF has no transformers class. Give its features with --embeddings, or a callable in Python."
        )
    if short == RESNET_I and not for_text:
        image_size = image_size or _RESNET_I_SIZE
    return _from_checkpoint(full_name(choice), image_size, for_text, revision, precision, prompt)


def folder_used_before(weights: str | None) -> Path | None:
    """Where this machine last had the encoder with this digest. Records are published, so they hold no path."""
    note = cache_folder("encoder-folders") / Path(weights or "none").name
    folder = Path(os.fsdecode(note.read_bytes())) if note.is_file() else None
    return folder if folder and (folder / "config.json").is_file() else None


def default_image_encoder() -> str:
    return BLIP2 if cuda_bytes() >= _BYTES_FOR_BLIP2 else DINOV2_SMALL


def _default_encoder() -> str:
    name = default_image_encoder()
    logger.info(
        f"Encoder: {name}, the default {'with' if name == BLIP2 else 'without'} a CUDA GPU of 8 GB or more. "
        "--encoder chooses another, and a smaller --image-size, such as 140, is faster."
    )
    return name


def _pixels(images: list[PIL.Image.Image]) -> np.ndarray:
    return np.stack([np.asarray(image, dtype=np.float32).ravel() / 255 for image in images])


def _from_checkpoint(
    name: str, image_size: int | None, for_text: bool, revision: str | None, precision: str | None, prompt: str | None
) -> Encoder:
    folder = Path(name).expanduser()
    if (config := folder / "config.json").is_file():
        # A sentence-transformers model keeps its pooling in subfolders such as `1_Pooling`.
        paths = sorted([*folder.iterdir(), *folder.glob("[0-9]*/*")])
        identity: object = [file_digest(path) for path in paths if path.is_file()]
        location = str(folder)
        facts = {"encoder": folder.resolve().name, "image_size": image_size, "weights": digest(identity)}
        with caching(cache_folder("encoder-folders") / digest(identity)) as note:
            note.write_bytes(bytes(folder.resolve()))
    elif name in (DINOV2_SMALL, MINILM, *SHORT_NAMES.values()) or looks_like_hub_id(name):
        config, is_online = fetch_model_config(name, f"load the encoder {name!r}", revision)
        revision = config.parent.name
        identity, location = (name, revision), name if is_online else str(config.parent)
        facts = {"encoder": name, "image_size": image_size, "revision": revision}
    else:
        raise InputError(
            f"Unknown encoder {name!r}. Give a Hub id such as {DINOV2_SMALL}, a folder with a config.json, or one of "
            f"'blip2', 'clip', 'siglip', 'resnet-i', 'resnet-s', 'resnet-ssl' and {PIXELS!r}."
        )

    load = partial(_load_image_model, location, revision, image_size)
    if for_text:
        prompt = choose_prompt(location, revision, prompt)
        load = partial(_load_text_model, location, revision, prompt)
        facts |= {"prompt": prompt} if prompt else {}
    facts |= _facts_in(read_config(config))
    words = partial(_load_text_tower, location, revision) if facts.get("knows_words") else None

    def computing_in(chosen: str) -> Encoder:
        key = digest(identity if chosen == FULL else (identity, chosen), image_size, prompt or "")
        traits: dict[str, Any] = {"pads": for_text, "imports_torch": True, "load_for_words": words}
        return Encoder(facts | {"precision": chosen}, key, partial(load, chosen), **traits)

    if precision in (None, AUTO):
        return replace(computing_in(default_precision()), faster=computing_in(BFLOAT16) if has_bfloat16() else None)
    return computing_in(str(precision))


def _load_image_model(*arguments: Any) -> Model:
    from hf_clsp.embedding.checkpoints import ImageModel

    return ImageModel(*arguments)


def _load_text_tower(*arguments: Any) -> Model:
    from hf_clsp.embedding.checkpoints import TextTower

    return TextTower(*arguments)


def _load_text_model(*arguments: Any) -> Model:
    from hf_clsp.embedding.sentences import TextModel

    return TextModel(*arguments)


def _facts_in(config: dict[str, Any]) -> dict[str, Any]:
    feature = {"feature": "the Q-Former's first query token"} if config.get("model_type") == "blip-2" else {}
    words = {"knows_words": True} if config.get("model_type") in ("clip", "siglip", "siglip2") else {}
    return feature | words | ({"trained": config["hf_clsp"]} if "hf_clsp" in config else {})


def _from_callable(function: Encode, image_size: int | None) -> Encoder:
    name = getattr(function, "__name__", type(function).__name__)
    facts = {"encoder": f"the Python callable {name}", "image_size": image_size}
    return Encoder(facts, digest(_hash_callable(function), image_size), partial(FunctionModel, function, image_size))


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
        logger.warning("The encoder cannot be pickled, so its embeddings will not be reused by a later run.")
        return uuid.uuid4().hex


def recorded_encoder(facts: dict[str, Any], given: str | Path | Encode | None, *, for_text: bool) -> Encoder | None:
    """The encoder of an embedding step's `facts`, set up as it was then, or None if it cannot be found.

    `given` stands in for one that has moved, or that was a callable.
    """
    size = None if for_text else facts.get("image_size")
    is_named = given is None and (facts.get("encoder") == PIXELS or "revision" in facts)
    if (choice := facts["encoder"] if is_named else given or folder_used_before(facts.get("weights"))) is None:
        return None
    # A short name's own image size, and a model's default prompt, apply only if they did then.
    chosen = choose_encoder(
        full_name(choice) if isinstance(choice, str) and "encoder" in facts else choice,
        size,
        for_text=for_text,
        revision=facts.get("revision") if is_named else None,
        prompt=None if callable(choice) or "encoder" not in facts else facts.get("prompt", ""),
    )
    if "weights" in facts and chosen.facts.get("weights", facts["weights"]) != facts["weights"]:
        raise InputError(
            f"The files in {str(choice)!r} are not those of the encoder that made the embeddings. "
            f"Give that one as {option('encoder')}."
        )
    # Either precision would serve. But whoever trained in float32 should get the same answers on every CPU.
    faster = chosen.faster if facts.get("precision") == BFLOAT16 else None
    return replace(chosen, unit_length=bool(facts.get("unit_length")), faster=faster)
