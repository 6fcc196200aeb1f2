"""A classifier of one of transformers' own classes, which `pipeline` runs."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers
from torch import nn
from torch.nn import functional

from hf_clsp.exporting.portable.form import CannotExportError, Form, Head, linear_layer


@dataclass(frozen=True, eq=False)
class PipelineForm(Form):
    """For a model that already is such a classifier."""

    runtime = "transformers"

    classes: list[str]
    model: Any
    processor: Any

    def write(self, folder: Path) -> None:
        _save(self.model, self.processor, folder)

    def run(self, folder: Path, inputs: Any) -> np.ndarray:
        is_text = isinstance(inputs[0], str)
        task = "text-classification" if is_text else "image-classification"
        classify = transformers.pipeline(task, str(folder), device="cpu", trust_remote_code=False)
        answers = classify(inputs, top_k=len(self.classes), **{"truncation": True} if is_text else {})
        scores = [{each["label"]: each["score"] for each in answer} for answer in answers]
        return np.array([[row[name] for name in self.classes] for row in scores])


@dataclass(frozen=True, eq=False)
class EncoderPipelineForm(PipelineForm):
    """For an image encoder with a linear head, which becomes the last layer of the encoder's own classifier class.

    That is the same model only if the class feeds its last layer with our embedding, which the check finds out.
    """

    head: Head
    # The classifier's, with our classes.
    config: Any

    def write(self, folder: Path) -> None:
        classifier = transformers.AutoModelForImageClassification.from_config(self.config, trust_remote_code=False)
        classifier.base_model.load_state_dict(self.model.base_model.state_dict(), strict=False)
        _replace_last_layer(classifier, self.head.standardising_layer())
        _save(classifier, self.processor, folder)


# Those whose classifier class is known to feed its last layer with the embedding that we use.
_FITTING_TYPES = (
    *("bit", "convnext", "convnextv2", "regnet", "resnet", "timm_wrapper"),
    *("deit", "dinov2", "dinov2_with_registers", "swin", "swinv2", "vit"),
)


def fits_a_pipeline(encoder: Any, head: Head) -> bool:
    return head.is_linear and encoder.config.model_type in _FITTING_TYPES


@torch.no_grad()
def _replace_last_layer(classifier: nn.Module, ours: nn.Linear) -> None:
    layers = [layer for layer in classifier.modules() if isinstance(layer, nn.Linear)]
    if not layers or layers[-1].out_features != ours.out_features or layers[-1].in_features < ours.in_features:
        raise CannotExportError("the last layer of transformers' classifier has another shape")
    # DINOv2's layer also reads the mean of the patches, which gets no weight.
    weight = functional.pad(ours.weight, (0, layers[-1].in_features - ours.in_features))
    layers[-1].load_state_dict(linear_layer(weight, ours.bias).state_dict())


def _save(model: Any, processor: Any, folder: Path) -> None:
    # It would point to remote code.
    vars(model.config).pop("auto_map", None)
    model.save_pretrained(folder)
    processor.save_pretrained(folder)
