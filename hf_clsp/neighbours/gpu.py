"""Which GPUs can search, and with which library."""

import os
import subprocess
import sys
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from hf_clsp.neighbours.ranking import SPARE_HITS
from hf_clsp.runtime.apart import libraries_clash
from hf_clsp.runtime.messages import logger
from hf_clsp.runtime.sharing import team

# faiss returns at most 2,048 hits on a GPU, and a row is its own first.
_MOST_NEIGHBOURS = 2047 - SPARE_HITS
_TRIAL = (
    "import faiss, numpy, sys; x = numpy.eye(8, dtype='f'); "
    "index = faiss.index_cpu_to_gpus_list(faiss.IndexFlatIP(8), gpus=list(map(int, sys.argv[1:]))); "
    "index.add(x); assert index.search(x, 1)[1].ravel().tolist() == list(range(8))"
)


@dataclass(frozen=True)
class Gpus:
    """At most one is set. A lone process gets all of faiss's cards, and a process of a launch gets its own."""

    faiss_cards: list[int] = field(default_factory=list)
    torch_device: str | None = None


def usable_gpus(k: int, *, with_torch: bool) -> Gpus:
    """None unless every process has one. torch is tried, and imported, only where faiss cannot use a card."""
    if libraries_clash():
        return Gpus()
    import faiss

    count, own = faiss.get_num_gpus(), int(os.environ.get("LOCAL_RANK", 0))
    cards = list(range(count)) if team().size == 1 or not count else [own % count]
    if not count:
        has_card = Path("/dev/nvidiactl").exists() and os.environ.get("CUDA_VISIBLE_DEVICES") not in ("", "-1")
        problem = "this build of faiss does not see it" if has_card else None
    elif k > _MOST_NEIGHBOURS:
        problem = f"it finds at most {_MOST_NEIGHBOURS:,} neighbours there"
    else:
        problem = _failed_trial(*cards)
    if all(team().gather(bool(count and not problem))):
        return Gpus(cards)
    device = _torch_device(own) if with_torch and (count or problem) else None
    device = device if all(team().gather(device)) else None
    if problem:
        say_faiss_cannot(problem, "with torch on the GPU" if device else "on the CPU")
    return Gpus(torch_device=device)


def say_faiss_cannot(problem: str, where: str = "on the CPU") -> None:
    logger.warning(f"faiss cannot use the GPU: {problem}. Searching {where}.")


def _torch_device(own: int) -> str | None:
    import torch

    return f"cuda:{own % torch.cuda.device_count()}" if torch.cuda.is_available() else None


@cache
def _failed_trial(*cards: int) -> str | None:
    """In a process of its own, because faiss aborts on a card that it has no kernels for."""
    command = [sys.executable, "-P", "-c", _TRIAL, *map(str, cards)]
    trial = subprocess.run(command, capture_output=True, text=True, check=False)
    last_words = (trial.stderr.strip().splitlines() or [f"status {trial.returncode}"])[-1]
    return f"a trial search failed ({last_words:.200})" if trial.returncode else None
