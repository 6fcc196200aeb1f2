"""A stand-in for a CUDA card, which computes on the CPU and notes each operation that would make the host wait.

Its tensors claim the device `meta`. As on a card, they cannot be mixed with the host's. It knows nothing of time, or of
waits inside a card's own libraries: `make gpu-check` counts those where there is a card.
"""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from unittest import mock

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only
from transformers import TrainingArguments

DEVICE = torch.device("meta")
_COPIES = ("_to_copy", "copy_")
_INDEXING = ("index", "index_put", "index_put_", "_index_put_impl_")
# Their result is a Python value, or has a shape that depends on the values, or is checked by the host.
_READING_TAGS = {torch.Tag.data_dependent_output, torch.Tag.dynamic_output_shape}
_ALSO_READING = ("_linalg_check_errors", "isin", "multinomial")
# CUDA has no deterministic version of these.
_NOT_DETERMINISTIC = ("upsample_bicubic2d_backward", "_upsample_bicubic2d_aa_backward", "grid_sampler_2d_backward")


class OnCard(Tensor):
    content: Tensor
    __torch_function__ = torch._C._disabled_torch_function_impl  # type: ignore[assignment]

    def __new__(cls, content: Tensor) -> "OnCard":
        shape = content.shape, content.stride(), content.storage_offset()
        tensor = Tensor._make_wrapper_subclass(cls, *shape, dtype=content.dtype, device=DEVICE)
        tensor.content = content
        return tensor

    @classmethod
    def __torch_dispatch__(cls, *args: Any, **kwargs: Any) -> Any:
        raise RuntimeError("A tensor of the simulated GPU was used after the simulation ended.")

    def tolist(self) -> Any:
        return self.cpu().tolist()

    def __deepcopy__(self, memo: dict[int, Any]) -> Tensor:
        copied = self.detach().clone()
        return torch.nn.Parameter(copied, self.requires_grad) if isinstance(self, torch.nn.Parameter) else copied


class _Card(TorchDispatchMode):
    def __init__(self) -> None:
        super().__init__()
        self.waits: Counter[str] = Counter()

    def __torch_dispatch__(self, operation: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs, name = kwargs or {}, operation.overloadpacket.__name__
        tensors = [each for each in tree_leaves((args, kwargs)) if isinstance(each, Tensor)]
        on_card = [each for each in tensors if isinstance(each, OnCard)]
        target = kwargs.get("device")
        if not on_card and target != DEVICE:
            return operation(*args, **kwargs)
        if name in _NOT_DETERMINISTIC and torch.are_deterministic_algorithms_enabled():
            raise RuntimeError(f"{name} does not have a deterministic implementation.")
        if reason := _why_it_waits(operation, name, args, kwargs, tensors):
            self.waits[reason] += 1

        given = {id(each.content if isinstance(each, OnCard) else each): each for each in tensors}
        args, kwargs = tree_map_only(OnCard, lambda each: each.content, (args, kwargs))
        result = operation(*args, **kwargs | ({"device": torch.device("cpu")} if target else {}))
        if target not in (None, DEVICE):
            return result
        return tree_map_only(Tensor, lambda each: given[id(each)] if id(each) in given else OnCard(each), result)


def _why_it_waits(operation: Any, name: str, args: Any, kwargs: Any, tensors: list[Tensor]) -> str | None:
    # A single number travels with the operation.
    on_host = [each for each in tensors if not isinstance(each, OnCard) and each.ndim]
    if name in _COPIES:
        source, target = (args[1], args[0].device) if name == "copy_" else (args[0], kwargs.get("device") or DEVICE)
        if isinstance(source, OnCard):
            return None if target == DEVICE else "copy to the host"
        in_background = kwargs.get("non_blocking") and getattr(source, "was_pinned", False)
        return None if in_background else "blocking copy to the card"
    if name in _INDEXING and isinstance(args[0], OnCard):
        if any(index is not None and index.dtype == torch.bool for index in args[1]):
            return "indexing by a mask"
        return "blocking copy to the card" if on_host else None
    if on_host:
        raise RuntimeError(f"{name} got tensors of both the host and the simulated GPU.")
    return name if name in _ALSO_READING or _READING_TAGS & set(operation.tags) else None


class _HostCalls(TorchFunctionMode):
    """What torch does before any operation is dispatched."""

    def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if function is Tensor.pin_memory:
            pinned = args[0].clone()
            pinned.was_pinned = True
            return pinned
        if function is Tensor.new_tensor and isinstance(args[0], OnCard):
            return torch.tensor(args[1], dtype=args[0].dtype).to(DEVICE)
        if function in (torch.tensor, torch.as_tensor) and kwargs.get("device") == DEVICE:
            return function(*args, **kwargs | {"device": "cpu"}).to(DEVICE)
        if function is Tensor.__setitem__ and isinstance(args[0], OnCard) and not isinstance(args[2], Tensor):
            return function(args[0], args[1], args[0].new_full((), args[2]))
        return function(*args, **kwargs)


@contextmanager
def simulated_gpu(free_bytes: int = 2**34) -> Iterator[Counter[str]]:
    """Trainers that are made within it train on the stand-in. It gives the waits so far, by their cause."""
    with (
        mock.patch.object(TrainingArguments, "device", property(lambda args: args._setup_devices and DEVICE)),
        mock.patch("accelerate.Accelerator.device", DEVICE),
        mock.patch("hf_clsp.runtime.devices.free_bytes", lambda device: free_bytes * (device == DEVICE)),
        # transformers would look for kernels that suit the device.
        mock.patch("transformers.PreTrainedModel.set_use_kernels", create=True),
        _HostCalls(),
        _Card() as card,
    ):
        yield card.waits
