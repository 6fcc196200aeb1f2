"""A ResNet for small images, as in the authors' program: a 3 × 3 stem of stride 1, and no pooling after it."""

from torch import nn
from transformers import AutoConfig, AutoModel, ResNetConfig, ResNetModel


class SmallImageResNetConfig(ResNetConfig):
    # A type of its own, so that a program without this class refuses the checkpoint and does not misread it.
    model_type = "hf_clsp_resnet"


class SmallImageResNet(ResNetModel):
    config_class = SmallImageResNetConfig

    def __init__(self, config: SmallImageResNetConfig) -> None:
        super().__init__(config)
        stem = nn.Conv2d(config.num_channels, config.embedding_size, kernel_size=3, padding=1, bias=False)
        self.embedder.embedder.convolution, self.embedder.pooler = stem, nn.Identity()
        self.post_init()


AutoConfig.register(SmallImageResNetConfig.model_type, SmallImageResNetConfig)
AutoModel.register(SmallImageResNetConfig, SmallImageResNet)
