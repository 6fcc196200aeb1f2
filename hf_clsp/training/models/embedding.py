"""The `linear` and `mlp` classifiers on embeddings, and the kernel that may be joined to them."""

import torch
from torch import Tensor, nn
from transformers import AutoConfig, AutoModel, PreTrainedConfig, PreTrainedModel
from transformers import initialization as init

from hf_clsp.training.models.common import ClassifierOutput, class_maps, require_known_format

# Only a model with a kernel needs version 2.
FORMAT_VERSION = 2
HIDDEN_SIZES = {"linear": [], "mlp": [512]}


class EmbeddingClassifierConfig(PreTrainedConfig):
    """The shape of an `EmbeddingClassifier`. Its classes are in `id2label`, as for any transformers classifier.

    Args:
        embedding_size: The length of the embeddings.
        hidden_sizes: The width of each hidden layer. None at all gives a linear model.
        dropout: The dropout after each hidden layer.
        landmarks: The size of the kernel that is joined to the layers, or 0 for none.
    """

    model_type = "hf_clsp_embedding_classifier"

    embedding_size: int = 384
    hidden_sizes: list[int] | tuple[int, ...] = ()
    dropout: float = 0.3
    landmarks: int = 0
    format_version: int = 1


class Kernel(nn.Module):
    """Logits from an embedding's likeness to some landmarks. No gradient reaches it: `training/kernel.py` solves it."""

    # A row at the mean has no direction, and rounding must not give it one.
    softening = 0.1
    mean: Tensor
    spread: Tensor
    landmarks: Tensor
    weight: Tensor
    bias: Tensor

    def __init__(self, width: int, landmarks: int, num_classes: int) -> None:
        super().__init__()
        self.mean, self.spread = nn.Buffer(torch.zeros(width)), nn.Buffer(torch.ones(width))
        self.landmarks = nn.Buffer(torch.zeros(landmarks, width))
        self.weight, self.bias = nn.Buffer(torch.zeros(num_classes, landmarks)), nn.Buffer(torch.zeros(num_classes))

    def directions(self, embedding: Tensor) -> Tensor:
        squashed = ((embedding - self.mean) / self.spread).tanh()
        return squashed / (squashed.square().sum(dim=-1, keepdim=True) + self.softening).sqrt()

    def likeness(self, embedding: Tensor) -> Tensor:
        return (self.directions(embedding) @ self.landmarks.T).exp_()

    def forward(self, embedding: Tensor) -> Tensor:
        # Its terms nearly cancel, which half precision cannot add up.
        with torch.autocast(embedding.device.type, enabled=False):
            return nn.functional.linear(self.likeness(embedding.float()), self.weight, self.bias)


class EmbeddingClassifier(PreTrainedModel):
    """A classifier on raw embeddings: `model(embedding=batch).logits`.

    It standardises its input by the training rows' mean and spread, which are saved with its weights. With a kernel,
    its logits are the mean of the layers' and the kernel's, except in training, where the layers learn alone.
    """

    config_class = EmbeddingClassifierConfig
    main_input_name = "embedding"
    returns_features = True

    def __init__(self, config: EmbeddingClassifierConfig) -> None:
        require_known_format(config, FORMAT_VERSION)
        super().__init__(config)
        self.register_buffer("mean", torch.zeros(config.embedding_size))
        self.register_buffer("spread", torch.ones(config.embedding_size))
        layers: list[nn.Module] = []
        width = config.embedding_size
        for size in config.hidden_sizes:
            # Batch norm would fail on a last batch of one row, and differ between processes.
            layers += [nn.Linear(width, size), nn.LayerNorm(size), nn.ReLU(), nn.Dropout(config.dropout)]
            width = size
        self.hidden = nn.Sequential(*layers)
        self.classifier = nn.Linear(width, config.num_labels)
        self.kernel = Kernel(config.embedding_size, config.landmarks, config.num_labels) if config.landmarks else None
        self.post_init()

    def forward(self, embedding: Tensor) -> ClassifierOutput:
        """From batch × `embedding_size` numbers, the `logits` and the `features` that entered the last layer."""
        features = self.hidden((embedding - self.mean) / self.spread)
        logits = self.classifier(features)
        if self.kernel is not None and not self.training:
            logits = (logits + self.kernel(embedding)) / 2
        return ClassifierOutput(logits=logits, features=features)

    def join(self, kernel: Kernel | None) -> None:
        """Take this kernel in place of any earlier one."""
        self.kernel, self.config.landmarks = kernel, 0 if kernel is None else len(kernel.landmarks)
        self.config.format_version = 1 if kernel is None else FORMAT_VERSION

    def _init_weights(self, module: nn.Module) -> None:
        if not isinstance(module, nn.Linear):
            return super()._init_weights(module)
        # Self-training amplifies a first preference among candidates, so the classifier starts with none.
        bound = 0.0 if module is self.classifier else module.in_features**-0.5
        init.uniform_(module.weight, -bound, bound)
        init.zeros_(module.bias)
        return None


AutoConfig.register(EmbeddingClassifierConfig.model_type, EmbeddingClassifierConfig)
AutoModel.register(EmbeddingClassifierConfig, EmbeddingClassifier)


def new_embedding_classifier(name: str, classes: list[str], mean: Tensor, spread: Tensor) -> EmbeddingClassifier:
    config = EmbeddingClassifierConfig(embedding_size=len(mean), hidden_sizes=HIDDEN_SIZES[name], **class_maps(classes))
    model = EmbeddingClassifier(config)
    model.mean.copy_(mean)
    model.spread.copy_(spread)
    return model
