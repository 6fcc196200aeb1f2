"""Projections, prototypes and the contrastive loss, which PiCO, ALIM, PaPi and ABLE share."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from hf_clsp.training.config import Run
from hf_clsp.training.functional import at_least_float32
from hf_clsp.training.models.common import last_layer

PROJECTION_SIZE = 128


def projection_head(model: nn.Module) -> nn.Module:
    width = last_layer(model).in_features
    return nn.Sequential(nn.Linear(width, width), nn.ReLU(), nn.Linear(width, PROJECTION_SIZE))


def project(head: nn.Module, features: Tensor) -> Tensor:
    return functional.normalize(head(at_least_float32(features)), dim=-1)


def contrast(anchors: Tensor, others: Tensor, pair_weights: Tensor, temperature: float) -> Tensor:
    """For each anchor, the weighted −log chance of picking a member out of the pool: the anchors, then `others`.

    An anchor is left out of its own pool, whatever its weight.
    """
    similarities = anchors @ torch.cat([anchors, others]).T / temperature
    is_itself = torch.eye(*similarities.shape, dtype=torch.bool, device=anchors.device)
    log_chances = similarities.masked_fill(is_itself, -torch.inf).log_softmax(dim=1)
    return -(pair_weights * log_chances.masked_fill(is_itself, 0)).sum(dim=1)


def absorb(prototypes: Tensor, projections: Tensor, labels: Tensor, momentum: float) -> Tensor:
    """The prototypes after a moving average has taken in each projection in turn, scaled to length 1."""
    later = (labels[:, None] == labels).triu(1).sum(dim=1).to(prototypes.dtype)
    # `bincount` would make the host wait for a GPU.
    counts = prototypes.new_zeros(len(prototypes)).index_add_(0, labels, torch.ones_like(later))
    additions = (1 - momentum) * momentum ** later[:, None] * projections.detach()
    return functional.normalize((momentum ** counts[:, None] * prototypes).index_add(0, labels, additions), dim=1)


def falling(epoch: int, epochs: int, start: float, end: float, delay: int = 1) -> float:
    """A momentum that is 0.99 in the first epoch, and then falls from `start` to `end`."""
    return 0.99 if epoch == 0 else start + (end - start) * (epoch - delay) / epochs


def suited_phi(run: Run, full_epochs: int) -> dict[str, float]:
    """A row's weights move once an epoch, so a run of under `full_epochs` takes longer strides to get as far."""
    stride = max(full_epochs / run.epochs, 1)
    return {"phi_start": round(0.95**stride, 3), "phi_end": round(0.8**stride, 3)}
