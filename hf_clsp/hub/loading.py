"""What loading any pretrained model and its image processor needs."""

from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import PIL.Image
import transformers
from safetensors import SafetensorError
from transformers.utils import logging

from hf_clsp.core.errors import InputError, cause, listing
from hf_clsp.hub.client import hub_errors, says_not_found


@contextmanager
def loading(name: str, role: str) -> Iterator[None]:
    """One message for a failure, and none for a checkpoint's unused heads, which are expected here."""
    verbosity = logging.get_verbosity()
    logging.set_verbosity_error()
    try:
        with hub_errors(f"load {name!r} as {role}"):
            yield
    except InputError:
        raise
    except (KeyError, OSError, ValueError, RuntimeError, SafetensorError) as error:
        if says_not_found(error):
            raise InputError(
                f"Cannot load {name!r} as {role}: the Hub does not have it, or not all of its files (HTTP 404). "
                "Check the spelling. A mirror of the Hub may lack some models."
            ) from error
        raise InputError(f"Cannot load {name!r} as {role}: {cause(error)}.") from error
    finally:
        logging.set_verbosity(verbosity)


@contextmanager
def without_transformers_bars() -> Iterator[None]:
    """It draws one for each model that it loads or saves, however quickly."""
    previous = logging.set_tqdm_hook(lambda factory, args, kwargs: factory(*args, **kwargs | {"disable": True}))
    try:
        yield
    finally:
        logging.set_tqdm_hook(previous)


def require_weights(name: str, missing: Collection[str], advice: str = "Choose another encoder.") -> None:
    if missing:
        raise InputError(
            f"{name!r} has no weights for {listing(sorted(missing), most=2)}, so its embeddings would be partly "
            f"random. {advice}"
        )


def square_processor(size: int, mean: Iterable[float], std: Iterable[float]) -> Any:
    """Resizes whole images, and normalises them."""
    return transformers.ViTImageProcessorPil(
        size={"height": size, "width": size},
        resample=PIL.Image.Resampling.BICUBIC,
        image_mean=list(mean),
        image_std=list(std),
    )


def load_image_processor(name: str, revision: str | None = None, **options: Any) -> Any:
    # The other backend gives slightly different pixels, and is picked by what happens to be installed.
    return transformers.AutoImageProcessor.from_pretrained(
        name, backend="pil", revision=revision, trust_remote_code=False, **options
    )
