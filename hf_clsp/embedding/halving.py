"""Make batches smaller when memory runs out."""

from collections.abc import Callable
from typing import Any

import numpy as np

from hf_clsp.core.errors import InputError, cause
from hf_clsp.plumbing.progress import notify

# torch raises a plain RuntimeError on the CPU and on Apple's GPU.
_OUT_OF_MEMORY = ("out of memory", "can't allocate memory", "not enough memory")


class Halving:
    """`encode`, on parts of each batch that are as large as have fitted so far."""

    def __init__(self, encode: Callable[[list[Any]], np.ndarray], batch_size: int) -> None:
        self._encode, self._most = encode, batch_size

    def __call__(self, inputs: list[Any]) -> list[np.ndarray]:
        parts, done = [], 0
        while part := inputs[done : done + self._most]:
            try:
                parts.append(self._encode(part))
                done += len(part)
            except (MemoryError, RuntimeError) as error:
                if not isinstance(error, MemoryError) and not any(words in str(error) for words in _OUT_OF_MEMORY):
                    raise
                if len(part) == 1:
                    raise InputError(
                        f"The encoder runs out of memory even on a single row ({cause(error):.100}). Choose a smaller "
                        "encoder or --image-size, or stop other programs that use the device."
                    ) from error
                self._most = len(part) // 2
                notify(f"The encoder ran out of memory. It continues with {self._most} rows at a time.")
        return parts
