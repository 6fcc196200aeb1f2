"""This process's place in a launch, and how it leaves one, without importing torch."""

import atexit
import gc
import os
import sys


def is_first_process() -> bool:
    """Whether this is a lone process, or the one that speaks for its machine."""
    return os.environ.get("LOCAL_RANK", "0") in ("0", "-1")


def disconnect_at_exit() -> None:
    """End the threads that connect a launch's processes, before Python shuts down.

    A gloo thread that frees the last exchange's tensors during the shutdown aborts the whole process.
    """
    atexit.register(_disconnect)


def _disconnect() -> None:
    distributed = sys.modules.get("torch.distributed")
    if distributed and distributed.is_available() and distributed.is_initialized():
        distributed.destroy_process_group()
        # A finished trainer still refers to the group, from a cycle.
        gc.collect()
