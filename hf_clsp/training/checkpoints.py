"""A method's state in a checkpoint, and where a command keeps a run's checkpoints until its model is written."""

import contextlib
import json
import shutil
from pathlib import Path

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import load_file, save_file
from torch import Tensor, nn
from transformers.trainer import TRAINER_STATE_NAME

from hf_clsp.core.errors import InputError, cause

STATE_FILE = "partial_label_state.safetensors"
FORMAT_VERSION = 1
# Besides the method's own tensors, the file holds these groups, under names that start with the group's and a slash.
GROUPS = ("auxiliary", "chosen", "unadjusted")

Tensors = dict[str, Tensor]


def first_occurrences(rows: Tensor) -> Tensor:
    """For each entry, where its row first stands. Padding repeats rows, and an indexed write may take any repeat."""
    ordered, positions = rows.sort(stable=True)
    return positions[torch.searchsorted(ordered, rows)]


def snapshot(module: nn.Module) -> Tensors:
    """A copy of the weights, off the GPU, in which tied ones are separate, as safetensors needs."""
    return {name: tensor.to("cpu", copy=True) for name, tensor in module.state_dict().items()}


def save_state(checkpoint: Path, state: Tensors, groups: dict[str, Tensors], method: str, sets_digest: str) -> None:
    tensors = state | {f"{group}/{name}": tensor for group, part in groups.items() for name, tensor in part.items()}
    metadata = {"format_version": str(FORMAT_VERSION), "method": method, "candidates": sets_digest}
    save_file({name: tensor.contiguous() for name, tensor in tensors.items()}, checkpoint / STATE_FILE, metadata)


def check_state(checkpoint: Path, method: str, sets_digest: str) -> None:
    """Refuse a checkpoint from which this run would become a different one."""
    try:
        with safe_open(checkpoint / STATE_FILE, framework="pt") as file:
            metadata = file.metadata()
    except (OSError, SafetensorError) as error:
        raise InputError(
            f"Cannot resume from {checkpoint}, which has no readable {STATE_FILE} ({cause(error)}). "
            "Choose another checkpoint; those saved with save_only_model cannot be resumed."
        ) from error
    if int(metadata["format_version"]) > FORMAT_VERSION:
        raise InputError(f"{checkpoint} has format version {metadata['format_version']}. Upgrade hf_clsp to resume it.")
    if metadata["method"] != method:
        raise InputError(f"{checkpoint} was trained with {metadata['method']}, not {method}. Resume with that method.")
    if metadata["candidates"] != sets_digest:
        raise InputError(
            f"{checkpoint} was trained on other candidate sets, beliefs or answers, or on the same in another order. "
            "Resume it on exactly the same data, or start a new run."
        )


def load_state(checkpoint: Path, device: torch.device) -> tuple[Tensors, dict[str, Tensors]]:
    """The method's own tensors, and the groups."""
    state: Tensors = {}
    groups: dict[str, Tensors] = {group: {} for group in GROUPS}
    for name, tensor in load_file(checkpoint / STATE_FILE).items():
        group, _, rest = name.partition("/")
        if group in groups and rest:
            groups[group][rest] = tensor.clone()
        else:
            state[name] = tensor.to(device, copy=True)
    return state, groups


def checkpoints_root(model_folder: Path) -> Path:
    """Beside a model's folder, which appears only when it is whole; or hidden in one that is there already."""
    beside = Path(f"{model_folder.absolute()}.checkpoints")
    return model_folder / ".checkpoints" if model_folder.is_dir() and not beside.exists() else beside


def last_checkpoint(run_folder: Path, world_size: int) -> Path | None:
    """The newest that no kill cut short. Trainer writes its state last, though other processes may lag."""
    for checkpoint in sorted(run_folder.glob("checkpoint-*"), key=lambda path: (len(path.name), path.name))[::-1]:
        with contextlib.suppress(OSError, ValueError):
            json.loads((checkpoint / TRAINER_STATE_NAME).read_bytes())
            if sum(bool(path.stat().st_size) for path in checkpoint.glob("rng_state*.pth")) >= world_size:
                return checkpoint
    return None


def discard(run_folder: Path) -> None:
    """Other runs' checkpoints stay."""
    shutil.rmtree(run_folder, ignore_errors=True)
    with contextlib.suppress(OSError):
        run_folder.parent.rmdir()
