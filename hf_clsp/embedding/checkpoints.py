"""Pretrained image models as encoders: how each family is loaded, and which of its outputs is the feature."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import PIL.Image
import torch
import transformers
from accelerate import PartialState

from hf_clsp.core.errors import InputError, cause
from hf_clsp.dataset.images import resize
from hf_clsp.embedding.choices import BFLOAT16, BLIP2, computing_in
from hf_clsp.embedding.model import Model
from hf_clsp.embedding.resnet.network import SmallImageResNetConfig
from hf_clsp.hub.loading import load_image_processor, loading, require_weights

_BATCH_SIZE_ON_CUDA = 128
# Elsewhere, a batch has the numbers of eight usual pictures. With more, a CPU waits for its memory.
_NUMBERS_PER_BATCH = 8 * 3 * 224 * 224


def _first_query_token(model: Any, **inputs: Any) -> torch.Tensor:
    """The paper's feature. No output of BLIP-2's own `forward` holds it."""
    patches = model.vision_model(**inputs).last_hidden_state
    queries = model.query_tokens.expand(len(patches), -1, -1)
    # LAVIS runs only the vision model in half precision.
    with torch.autocast(patches.device.type, enabled=False):
        return model.qformer(query_embeds=queries, encoder_hidden_states=patches.float()).last_hidden_state[:, 0]


def _joint_space(model: Any, **inputs: Any) -> torch.Tensor:
    return model.get_image_features(**inputs).pooler_output


def _class_token(model: Any, **inputs: Any) -> torch.Tensor:
    return model(**inputs).last_hidden_state[:, 0]


def _pooled(model: Any, **inputs: Any) -> torch.Tensor:
    return model(**inputs).pooler_output.flatten(1)


@dataclass(frozen=True)
class _Family:
    feature: Callable[..., torch.Tensor] = _pooled
    model_class: str = "AutoModel"
    load_options: dict[str, Any] = field(default_factory=dict)
    # Whether position embeddings fit another image size only when asked to.
    fixed_positions: bool = False


# ViT classifiers ship no pooler, and `pooler_output` would then pass through random weights.
_VIT = _Family(_class_token, load_options={"add_pooling_layer": False}, fixed_positions=True)
# By `model_type`. DINOv2, ResNet, timm and most others need no entry: their pooled output is the feature.
_FAMILIES = {
    # `AutoModel` would also build a language model.
    "blip-2": _Family(_first_query_token, "Blip2VisionModelWithProjection", fixed_positions=True),
    "clip": _Family(_joint_space, fixed_positions=True),
    "clip_vision_model": _Family(fixed_positions=True),
    "siglip": _Family(_joint_space, fixed_positions=True),
    "siglip_vision_model": _Family(fixed_positions=True),
    "siglip2": _Family(_joint_space),
    "vit": _VIT,
    "deit": _VIT,
    # Importing its class is what lets transformers load it.
    SmallImageResNetConfig.model_type: _Family(),
}


class ImageModel(Model):
    """A checkpoint on the device that accelerate gives.

    `square` is the side to which each whole image is resized, or None where `processor` resizes and crops.
    """

    def __init__(self, name: str, revision: str | None, image_size: int | None, precision: str) -> None:
        self.square, self._device, self._precision = image_size, PartialState().device, precision
        with loading(name, "an image encoder"):
            self.model, self.processor, self._family = _load(name, revision)
            self.model.to(self._device).eval()
        first = next((layer for layer in self.model.modules() if isinstance(layer, torch.nn.Conv2d)), None)
        if precision == BFLOAT16 and first:
            # The layer that reads the pixels does little of the work, and would make much of the error.
            first.forward = torch.autocast(self._device.type, enabled=False)(first.forward)  # type: ignore[method-assign]
        self._preprocess = _preprocessor(self.model, self.processor, image_size)
        try:
            self.encode([blank := self.prepare(PIL.Image.new("RGB", (64, 64)))])
        except (AssertionError, AttributeError, RuntimeError, TypeError, ValueError) as error:
            at_size = f" at size {image_size}" if image_size else ""
            way_out = "another --image-size" if image_size else "another encoder"
            raise InputError(f"{name!r} cannot embed an image{at_size}: {cause(error)}. Try {way_out}.") from error
        self._numbers_per_picture = blank["pixel_values"].size

    def features(self, **inputs: torch.Tensor) -> torch.Tensor:
        options = {"interpolate_pos_encoding": True} if self.square and self._family.fixed_positions else {}
        return self._family.feature(self.model, **inputs, **options)

    def prepare(self, item: PIL.Image.Image) -> dict[str, np.ndarray]:
        return {key: np.asarray(values) for key, values in self._preprocess([item]).items()}

    @torch.inference_mode()
    def encode(self, prepared: list[dict[str, np.ndarray]]) -> np.ndarray:
        if len({item["pixel_values"].shape for item in prepared}) > 1:
            # Padding them to one size would make an image's vector depend on its batch.
            return np.concatenate([self.encode([item]) for item in prepared])
        inputs = {key: torch.from_numpy(np.concatenate([item[key] for item in prepared])) for key in prepared[0]}
        if inputs["pixel_values"].ndim == 4:
            # Convolutions are faster in this layout.
            inputs["pixel_values"] = inputs["pixel_values"].contiguous(memory_format=torch.channels_last)
        with computing_in(self._precision, self._device):
            return self.features(**{key: batch.to(self._device) for key, batch in inputs.items()}).float().cpu().numpy()

    def batch_size(self) -> int:
        if self._device.type == "cuda":
            return _BATCH_SIZE_ON_CUDA
        return min(-(-_NUMBERS_PER_BATCH // self._numbers_per_picture), _BATCH_SIZE_ON_CUDA)


class TextTower(Model):
    """The text half of CLIP or SigLIP. It only ever embeds class names, which are few."""

    def __init__(self, name: str, revision: str | None) -> None:
        with loading(name, "an encoder of class names"):
            self._model, _, _ = _load(name, revision)
            self._tokenizer = transformers.AutoTokenizer.from_pretrained(
                name, revision=revision, trust_remote_code=False
            )

    @torch.inference_mode()
    def encode(self, prepared: list[str]) -> np.ndarray:
        # SigLIP reads its last position, and was trained with every text padded to full length.
        length = self._model.config.text_config.max_position_embeddings
        tokens = self._tokenizer(
            prepared, padding="max_length", truncation=True, max_length=length, return_tensors="pt"
        )
        return self._model.get_text_features(input_ids=tokens["input_ids"]).pooler_output.numpy()


def _load(name: str, revision: str | None) -> tuple[Any, Any, _Family]:
    source = {"revision": revision, "trust_remote_code": False}
    config = transformers.AutoConfig.from_pretrained(name, **source)
    family = _FAMILIES.get(config.model_type, _Family())
    try:
        processor = load_image_processor(name, revision)
    except (OSError, ValueError) as error:
        raise InputError(
            f"{name!r} is a {config.model_type} model with no image processor that transformers can load. "
            "Choose an image model, saved with its preprocessor_config.json."
        ) from error
    model, report = getattr(transformers, family.model_class).from_pretrained(
        name, config=config, dtype=torch.float32, output_loading_info=True, **family.load_options, **source
    )
    advice = f"The paper's BLIP-2 is {BLIP2}." if config.model_type == "blip-2" else "Choose another encoder."
    require_weights(name, report["missing_keys"], advice)
    return model, processor, family


def _preprocessor(model: Any, processor: Any, size: int | None) -> Callable[[list[PIL.Image.Image]], Any]:
    if model.config.model_type == "timm_wrapper":
        return processor if size is None else _timm_preprocessor(model, processor, size)
    options: dict[str, Any] = {"return_tensors": "np"}
    if size is None:
        return lambda images: processor(images, **options)
    if model.config.model_type == "siglip2":
        options["max_num_patches"] = max(size // processor.patch_size, 1) ** 2
    else:
        options |= {"do_resize": False, "do_center_crop": False}
    return lambda images: processor(resize(images, size), **options)


def _timm_preprocessor(model: Any, processor: Any, size: int) -> Callable[[list[PIL.Image.Image]], Any]:
    """timm's processor takes no options."""
    if hasattr(model.timm_model, "set_input_size"):
        model.timm_model.set_input_size(img_size=(size, size))
    mean, std = (np.float32(processor.data_config[key]) for key in ("mean", "std"))

    def preprocess(images: list[PIL.Image.Image]) -> dict[str, np.ndarray]:
        pixels = np.stack([np.asarray(image, dtype=np.float32) for image in resize(images, size)])
        return {"pixel_values": ((pixels / 255 - mean) / std).transpose(0, 3, 1, 2)}

    return preprocess
