"""What the trainers need of any classifier."""

from dataclasses import dataclass
from typing import Any, Literal

from torch import Tensor, nn
from transformers import PreTrainedConfig
from transformers.utils import ModelOutput

from hf_clsp.core.errors import InputError

Kind = Literal["embeddings", "images", "text"]
# The argument in which a model takes each.
INPUT_NAMES: dict[Kind, str] = {"embeddings": "embedding", "images": "pixel_values", "text": "input_ids"}


@dataclass
class ClassifierOutput(ModelOutput):
    """`features` is what enters the last layer, on which contrastive and rebalancing methods build."""

    logits: Tensor | None = None
    features: Tensor | None = None


def class_maps(classes: list[str]) -> dict[str, Any]:
    return {"id2label": dict(enumerate(classes)), "label2id": {name: number for number, name in enumerate(classes)}}


def set_classes(config: PreTrainedConfig, classes: list[str]) -> None:
    config.update(class_maps(classes))
    # A timm model would be saved with these old names in place of ours.
    vars(config).pop("label_names", None)


def classes_of(config: PreTrainedConfig) -> list[str]:
    return [config.id2label[number] for number in range(config.num_labels)]


def require_known_format(config: PreTrainedConfig, newest: int) -> None:
    if config.format_version > newest:
        raise InputError(f"This model has format version {config.format_version}. Upgrade hf_clsp to load it.")


def last_layer(model: Any) -> nn.Linear:
    """The linear layer that gives the logits."""
    layers = [layer for layer in model.modules() if isinstance(layer, nn.Linear)]
    if not (fitting := [layer for layer in layers if layer.out_features == model.config.num_labels]):
        raise InputError(
            f"This method builds on the model's last linear layer, and {type(model).__name__} has none with an output "
            "for each class. Choose another model, or a method such as PRODEN."
        )
    return fitting[-1]


def logits_and_features(model: nn.Module, inputs: dict[str, Tensor]) -> tuple[Tensor, Tensor]:
    """One pass. Models that do not return their features have them taken on the way into the last layer."""
    inner = getattr(model, "module", model)
    if not isinstance(inner, nn.Module) or getattr(inner, "returns_features", False):
        output = model(**inputs)
        return output.logits, output.features
    seen: list[Tensor] = []
    with last_layer(inner).register_forward_pre_hook(lambda layer, given: seen.append(given[0])):
        logits = model(**inputs).logits
    features = seen[-1]
    if features.ndim == 3:
        # Decoders score every token, and keep the last that is not the padding token, which may also end a text.
        config: Any = inner.config
        last = inputs["input_ids"].ne(config.pad_token_id).cumsum(dim=1).argmax(dim=1)
        features = features.take_along_dim(last[:, None, None], dim=1).squeeze(1)
    return logits, features
