"""Partial-label training: a `Trainer` and a config for each method, and the models that they train."""

from hf_clsp.training.config import PartialLabelConfig
from hf_clsp.training.methods.cc import CcConfig, CcTrainer, cc_loss
from hf_clsp.training.methods.proden import ProdenConfig, ProdenTrainer, proden_loss, proden_weights
from hf_clsp.training.models import EmbeddingClassifier, EmbeddingClassifierConfig
from hf_clsp.training.trainer import PartialLabelTrainer

__all__ = [
    "CcConfig",
    "CcTrainer",
    "EmbeddingClassifier",
    "EmbeddingClassifierConfig",
    "PartialLabelConfig",
    "PartialLabelTrainer",
    "ProdenConfig",
    "ProdenTrainer",
    "cc_loss",
    "proden_loss",
    "proden_weights",
]
