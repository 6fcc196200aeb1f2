"""Progress bars, on standard error."""

from collections.abc import Iterator
from contextlib import contextmanager

import datasets
from tqdm.auto import tqdm

from hf_clsp.runtime.processes import is_first_process


@contextmanager
def progress(description: str, total: int, *, unit: str = "rows", delay: float = 1.0) -> Iterator[tqdm]:
    """One named bar for a step, in place of the unnamed ones that `datasets` would draw inside it.

    It appears after `delay` seconds, so quick steps stay silent. `datasets.disable_progress_bars()` hides it.
    """
    hidden = datasets.are_progress_bars_disabled()
    datasets.disable_progress_bars()
    try:
        with tqdm(
            desc=description, total=total, unit=f" {unit}", delay=delay, disable=hidden or not is_first_process()
        ) as bar:
            yield bar
    finally:
        if not hidden:
            datasets.enable_progress_bars()
