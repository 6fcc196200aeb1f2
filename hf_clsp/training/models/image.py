"""Image classifiers that are trained from scratch."""

import torch
from torch import Tensor, nn
from transformers import AutoConfig, AutoModel, AutoModelForImageClassification, PreTrainedConfig, PreTrainedModel
from transformers import initialization as init

from hf_clsp.core.errors import InputError, listing
from hf_clsp.training.models.backbones import BACKBONES
from hf_clsp.training.models.common import ClassifierOutput, require_known_format

FORMAT_VERSION = 1


class ImageClassifierConfig(PreTrainedConfig):
    """The shape of an `ImageClassifier`. Its classes are in `id2label`, as for any transformers classifier.

    Args:
        network: `"convnet"`, `"resnet18"`, `"resnet32"`, `"wrn-28-2"` or `"wrn-34-10"`.
        image_size: The side of the square to which images are resized.
        image_mean: What is subtracted from each channel, once scaled to run from 0 to 1.
        image_std: What each channel is then divided by.
    """

    model_type = "hf_clsp_image_classifier"

    network: str = "convnet"
    image_size: int = 32
    image_mean: list[float] | tuple[float, ...] = (0.5, 0.5, 0.5)
    image_std: list[float] | tuple[float, ...] = (0.25, 0.25, 0.25)
    format_version: int = FORMAT_VERSION


class ImageClassifier(PreTrainedModel):
    """A classifier on what its image processor gives: `model(**processor(images, return_tensors="pt")).logits`."""

    config_class = ImageClassifierConfig
    main_input_name = "pixel_values"
    returns_features = True

    def __init__(self, config: ImageClassifierConfig) -> None:
        require_known_format(config, FORMAT_VERSION)
        if config.network not in BACKBONES:
            raise InputError(f"Unknown network {config.network!r}. Choose from {listing(BACKBONES)}.")
        super().__init__(config)
        self.backbone, width = BACKBONES[config.network]()
        self.classifier = nn.Linear(width, config.num_labels)
        self.post_init()

    def forward(self, pixel_values: Tensor) -> ClassifierOutput:
        """From batch × 3 × height × width pixels, the `logits` and the `features` that entered the last layer."""
        # Tensor cores work in the channels-last layout, but in it the CPU's backward pass crashes on narrow shortcuts.
        layout = torch.channels_last if pixel_values.is_cuda else torch.contiguous_format
        features = self.backbone(pixel_values.contiguous(memory_format=layout)).mean(dim=(2, 3))
        return ClassifierOutput(logits=self.classifier(features), features=features)

    def _init_weights(self, module: nn.Module) -> None:
        if isinstance(module, nn.Conv2d):
            init.kaiming_uniform_(module.weight, a=5**0.5)
        elif isinstance(module, nn.Linear):
            # Self-training amplifies a first preference among candidates, so the classifier starts with none.
            init.zeros_(module.weight)
            init.zeros_(module.bias)
        else:
            super()._init_weights(module)


AutoConfig.register(ImageClassifierConfig.model_type, ImageClassifierConfig)
AutoModel.register(ImageClassifierConfig, ImageClassifier)
AutoModelForImageClassification.register(ImageClassifierConfig, ImageClassifier)
