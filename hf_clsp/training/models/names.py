"""What a model's name means, and what that model reads."""

import inspect
import re
from pathlib import Path

from torch import nn
from transformers import (
    MODEL_FOR_IMAGE_CLASSIFICATION_MAPPING,
    MODEL_FOR_SEQUENCE_CLASSIFICATION_MAPPING,
    AutoConfig,
)

from hf_clsp.core.errors import InputError, listing
from hf_clsp.core.methods import AUTO
from hf_clsp.hub.client import fetch_model_config, looks_like_hub_id
from hf_clsp.hub.loading import loading
from hf_clsp.training.models.backbones import BACKBONES
from hf_clsp.training.models.common import INPUT_NAMES, Kind
from hf_clsp.training.models.embedding import HIDDEN_SIZES, EmbeddingClassifierConfig
from hf_clsp.training.models.image import ImageClassifierConfig
from hf_clsp.training.models.plain import PlainModel, is_plain, plain_kind

OWN_MODELS = (*HIDDEN_SIZES, AUTO, *BACKBONES)


def _bare(name: str) -> str:
    return re.sub(r"[-_ ]", "", name.lower()).replace("wideresnet", "wrn")


def check_model_name(name: str | Path) -> str:
    """One of our own names in its usual spelling, a folder or a Hub id."""
    if not isinstance(name, str | Path):
        raise InputError(f"The model must be a name, a folder or a torch.nn.Module object, not {name!r}.")
    if own := next((own for own in OWN_MODELS if isinstance(name, str) and _bare(own) == _bare(name)), None):
        return own
    if ((folder := Path(name).expanduser()) / "config.json").is_file():
        return str(folder.absolute())
    if isinstance(name, str) and looks_like_hub_id(name):
        return name
    raise InputError(
        f"Unknown model {str(name)!r}. Choose from {listing(OWN_MODELS)}, or give a Hub id as owner/name, or a folder "
        "with a config.json."
    )


def location_of(name: str) -> str:
    """Where a folder or Hub id can be loaded from: without a network, the cache."""
    if Path(name).is_dir():
        return name
    config, is_online = fetch_model_config(name, f"load the model {name!r}")
    return name if is_online else str(config.parent)


def kind_of(model: str | nn.Module) -> Kind:
    """What a model reads. A name must have been through `check_model_name`."""
    if isinstance(model, PlainModel):
        return model.kind
    if not isinstance(model, str):
        if is_plain(model):
            return plain_kind(model)
        takes = inspect.signature(getattr(model, "get_base_model", lambda: model)().forward).parameters
        return next((kind for kind, name in INPUT_NAMES.items() if name in takes), "embeddings")
    if model in OWN_MODELS:
        return "images" if model in BACKBONES else "embeddings"
    with loading(model, "a classifier"):
        config = AutoConfig.from_pretrained(location_of(model), trust_remote_code=False)
    if isinstance(config, EmbeddingClassifierConfig):
        return "embeddings"
    if isinstance(config, ImageClassifierConfig) or type(config) in MODEL_FOR_IMAGE_CLASSIFICATION_MAPPING:
        return "images"
    if type(config) in MODEL_FOR_SEQUENCE_CLASSIFICATION_MAPPING:
        return "text"
    raise InputError(
        f"{model!r} is a {config.model_type} model, which transformers cannot make an image or text classifier of. "
        "Choose another, or give it as --encoder and train 'linear' or 'mlp' on its embeddings."
    )
