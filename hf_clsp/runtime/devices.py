"""Move tensors to a GPU without making the host wait for the work that is queued there; and back, where it must."""

from contextlib import AbstractContextManager, nullcontext
from functools import lru_cache
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional
from torch.overrides import TorchFunctionMode

HOST = torch.device("cpu")
# Of the memory that is free. The rest is for the model's passes.
_SHARE_FOR_DATA = 0.25

Table = np.ndarray | Tensor


def send(tensor: Tensor, device: torch.device) -> Tensor:
    if tensor.device.type == device.type:
        return tensor
    # Apple's GPU has no pinned memory, and only a copy from that can run in the background.
    if device.type in ("cpu", "mps"):
        return tensor.to(device)
    return tensor.contiguous().pin_memory().to(device, non_blocking=True)


@lru_cache(maxsize=32)
def constant_on(tensor: Tensor, device: torch.device) -> Tensor:
    """A small tensor that never changes, sent only once."""
    return send(tensor, device)


def free_bytes(device: torch.device) -> int:
    return torch.cuda.mem_get_info(device)[0] if device.type == "cuda" else 0


def kept_on(table: Table, device: torch.device) -> Table:
    """A copy on the device if there is room for it, or else the table itself."""
    if table.nbytes >= _SHARE_FOR_DATA * free_bytes(device):
        return table
    return table.to(device) if isinstance(table, Tensor) else torch.tensor(table, device=device)


def take_rows(table: Table, rows: np.ndarray, device: torch.device) -> Tensor:
    """These rows on the device, wherever the table is."""
    if isinstance(table, np.ndarray):
        return send(torch.from_numpy(np.asarray(table)[rows]), device)
    return send(table.index_select(0, send(torch.from_numpy(rows), table.device)), device)


class _BicubicOnHost(TorchFunctionMode):
    def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if function is functional.interpolate and kwargs["mode"] == "bicubic" and args[0].requires_grad:
            return function(args[0].cpu(), *args[1:], **kwargs).to(args[0].device)
        return function(*args, **kwargs)


def repeatable_on(device: torch.device) -> AbstractContextManager[Any]:
    """DINOv2 resizes its position embeddings bicubically, and only the host has a repeatable gradient for that."""
    return _BicubicOnHost() if torch.are_deterministic_algorithms_enabled() and device.type != "cpu" else nullcontext()
