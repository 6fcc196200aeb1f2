"""The `linear` and `mlp` classifiers on embeddings."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from transformers import AutoConfig, AutoModel, PreTrainedConfig, PreTrainedModel
from transformers import initialization as init
from transformers.utils import ModelOutput

from hf_clsp.core.errors import InputError, listing

FORMAT_VERSION = 1


class EmbeddingClassifierConfig(PreTrainedConfig):
    """The shape of an `EmbeddingClassifier`. Its classes are in `id2label`, as for any transformers classifier.

    Args:
        embedding_size: The length of the embeddings.
        hidden_sizes: The width of each hidden layer. None at all gives a linear model.
        dropout: The dropout after each hidden layer.
    """

    model_type = "hf_clsp_embedding_classifier"

    embedding_size: int = 384
    hidden_sizes: list[int] | tuple[int, ...] = ()
    dropout: float = 0.3
    format_version: int = FORMAT_VERSION


@dataclass
class ClassifierOutput(ModelOutput):
    """`features` is what enters the last layer, on which contrastive and rebalancing methods build."""

    logits: Tensor | None = None
    features: Tensor | None = None


class EmbeddingClassifier(PreTrainedModel):
    """A classifier on raw embeddings: `model(embedding=batch).logits`.

    It standardises its input by the training rows' mean and spread, which are saved with its weights.
    """

    config_class = EmbeddingClassifierConfig
    main_input_name = "embedding"

    def __init__(self, config: EmbeddingClassifierConfig) -> None:
        if config.format_version > FORMAT_VERSION:
            raise InputError(f"This model has format version {config.format_version}. Upgrade hf_clsp to load it.")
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
        self.post_init()

    def forward(self, embedding: Tensor) -> ClassifierOutput:
        features = self.hidden((embedding - self.mean) / self.spread)
        return ClassifierOutput(logits=self.classifier(features), features=features)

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

_HIDDEN_SIZES = {"linear": [], "mlp": [512]}


def check_model_name(name: str) -> str:
    if name.lower() not in _HIDDEN_SIZES:
        raise InputError(f"Unknown model {name!r}. Choose from {listing(_HIDDEN_SIZES)}.")
    return name.lower()


def build_model(name: str, embeddings: Tensor, classes: list[str]) -> EmbeddingClassifier:
    """A fresh model that fits these training rows."""
    config = EmbeddingClassifierConfig(
        embedding_size=embeddings.shape[1],
        hidden_sizes=_HIDDEN_SIZES[check_model_name(name)],
        id2label=dict(enumerate(classes)),
        label2id={label: number for number, label in enumerate(classes)},
    )
    model = EmbeddingClassifier(config)
    spread, mean = torch.std_mean(embeddings, dim=0, correction=0)
    model.mean.copy_(mean)
    # A feature that is constant, to within rounding, is left unscaled.
    model.spread.copy_(torch.where(spread > 1e-6 * mean.abs(), spread, 1))
    return model
