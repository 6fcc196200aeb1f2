"""Operations on logits and candidate masks that several methods share. All are batch × classes."""

import torch
from torch import Tensor


def at_least_float32(logits: Tensor) -> Tensor:
    """Losses and state stay in float32 under mixed precision."""
    return logits.to(torch.promote_types(logits.dtype, torch.float32))


def restrict(logits: Tensor, candidates: Tensor) -> Tensor:
    """Logits with non-candidates at −∞. Their softmax cannot underflow, as dividing probabilities can."""
    return at_least_float32(logits).masked_fill(~candidates.bool(), -torch.inf)


def uniform_weights(candidates: Tensor) -> Tensor:
    return candidates / candidates.sum(dim=-1, keepdim=True)


def set_likelihood_loss(logits: Tensor, candidates: Tensor) -> Tensor:
    """For each row, −log of the probability given to its whole set."""
    return at_least_float32(logits).logsumexp(dim=-1) - restrict(logits, candidates).logsumexp(dim=-1)
