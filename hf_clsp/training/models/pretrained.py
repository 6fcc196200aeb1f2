"""Load a classifier from a folder or the Hub, with what prepares its inputs."""

from contextlib import suppress
from pathlib import Path
from typing import Any

import PIL.Image
import torch
import transformers
from torch import nn
from transformers import PreTrainedModel
from transformers.utils import IMAGE_PROCESSOR_NAME

from hf_clsp.core.errors import InputError, listing
from hf_clsp.hub.loading import load_image_processor, loading, square_processor
from hf_clsp.training.models.common import Kind, class_maps, classes_of, last_layer, set_classes
from hf_clsp.training.models.image import ImageClassifier
from hf_clsp.training.models.names import kind_of, location_of

_AUTO_CLASSES = {
    "embeddings": "AutoModel",
    "images": "AutoModelForImageClassification",
    "text": "AutoModelForSequenceClassification",
}


def load_classifier(name: str, classes: list[str] | None = None) -> PreTrainedModel:
    """With `classes`, a last layer that was made for other classes is replaced. Without, all must be trained."""
    auto_class, location = getattr(transformers, _AUTO_CLASSES[kind_of(name)]), location_of(name)
    with loading(name, "a classifier"):
        config = transformers.AutoConfig.from_pretrained(location, trust_remote_code=False)
        changes = {}
        if classes is not None and classes_of(config) != classes:
            changes = class_maps(classes) | {"num_labels": len(classes), "ignore_mismatched_sizes": True}
        model, report = auto_class.from_pretrained(
            location, dtype=torch.float32, trust_remote_code=False, output_loading_info=True, **changes
        )
    if classes is None and ((missing := report["missing_keys"]) or not config.num_labels):
        lacking = f"no weights for {listing(sorted(missing), most=2)}" if missing else "no classes"
        raise InputError(
            f"{name!r} is not a trained classifier: it has {lacking}, so its answers would be random. Train one on "
            "it with `hf-clsp train SOURCE --encoder` or `--model`, and give the folder that this writes."
        )
    if changes:
        set_classes(model.config, classes or [])
        model.config.problem_type = None
        # As many classes as before would otherwise keep the old ones' weights.
        for parameter in last_layer(model).parameters():
            nn.init.zeros_(parameter)
    return model


def saved_weights(model_class: type[PreTrainedModel], folder: Path) -> dict[str, torch.Tensor]:
    """Those that the folder has, under the names that the class gives them now."""
    model, report = model_class.from_pretrained(folder, output_loading_info=True)
    return {name: tensor for name, tensor in model.state_dict().items() if name not in report["missing_keys"]}


def load_processor(model: PreTrainedModel, kind: Kind) -> Any:
    """The image processor or tokenizer that was saved with a model."""
    name = getattr(model.config, "name_or_path", "")
    if kind == "images" and name and Path(name, IMAGE_PROCESSOR_NAME).is_file():
        # For a timm model, transformers would pass over this file and read the size in config.json.
        with loading(name, "an image processor"):
            return load_image_processor(name, image_processor_filename=IMAGE_PROCESSOR_NAME)
    if isinstance(model, ImageClassifier):
        if name and not Path(name).is_dir():
            with suppress(OSError):
                return load_image_processor(name)
        return square_processor(model.config.image_size, model.config.image_mean, model.config.image_std)
    role = "an image processor" if kind == "images" else "a tokenizer"
    if not name:
        raise InputError(f"This model reads {kind}, and so needs {role}. Give the trainer one as processing_class=.")
    with loading(name, role):
        if kind == "text":
            return transformers.AutoTokenizer.from_pretrained(name, trust_remote_code=False)
        return load_image_processor(name)


def note_processor_in_config(config: Any, processor: Any) -> None:
    """timm, and `pipeline` for a timm model, prepare images by the model's config and ignore a processor's file."""
    if not hasattr(config, "pretrained_cfg") or not isinstance(processor, transformers.ViTImageProcessorPil):
        return
    kept = {name: value for name, value in config.pretrained_cfg.items() if not name.startswith("test_")}
    config.pretrained_cfg = kept | {
        "input_size": [3, processor.size["height"], processor.size["width"]],
        "interpolation": PIL.Image.Resampling(processor.resample).name.lower(),
        "crop_mode": "squash",
        "crop_pct": 1.0,
        "mean": list(processor.image_mean),
        "std": list(processor.image_std),
    }
