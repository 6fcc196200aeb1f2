"""Stop a run whose loss or weights are no longer finite."""

import math

import torch
from torch import Tensor, nn

from hf_clsp.core.errors import InputError


def losses_per_reading(device: torch.device) -> int:
    """To read a loss, the host must wait until a GPU has done all its work."""
    return 1 if device.type == "cpu" else 100


class DivergenceWatch:
    """Keeps the losses where they were computed, and reads many at once."""

    def __init__(self, learning_rate: float) -> None:
        self._advice = f"Try a learning rate below {learning_rate:g}."
        self._unread: list[tuple[int, Tensor]] = []

    def note(self, loss: Tensor, step: int) -> None:
        self._unread.append((step, loss))
        if len(self._unread) >= losses_per_reading(loss.device):
            self.require_finite_losses()

    def require_finite_losses(self) -> None:
        """Once it has failed it fails again, so a ruined model cannot be saved afterwards."""
        if not self._unread:
            return
        steps, losses = zip(*self._unread, strict=True)
        for step, loss in zip(steps, torch.stack(losses).flatten().tolist(), strict=True):
            if not math.isfinite(loss):
                raise InputError(f"The loss became {loss} at step {step}. {self._advice}")
        self._unread.clear()

    def require_finite_model(self, model: nn.Module, step: int) -> None:
        """No loss has yet shown what the last step did to the weights."""
        self.require_finite_losses()
        are_finite = [weights.isfinite().all() for weights in model.parameters() if weights.requires_grad]
        if are_finite and not torch.stack(are_finite).all():
            raise InputError(f"The weights are not finite after step {step}. {self._advice}")
