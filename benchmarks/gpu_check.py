"""Check every path that uses a GPU, in under ten minutes and with no download. `make gpu-check` runs this.

Usage: python benchmarks/gpu_check.py [JOB ...]. The status is 1 if anything failed, or missed its target on a GPU.
"""

import os
import sys
import tempfile
from pathlib import Path

import torch
from gpu_checks.jobs import Job, run_jobs

# Each is a module of `gpu_checks`, with its seconds. What one leaves unused goes to the next.
SECONDS = {
    "resuming": 60,
    "waits": 60,
    "faiss_search": 40,
    "torch_search": 30,
    "step_speed": 50,
    "embedding": 120,
    "compiling": 110,
    "methods": 100,
}


def main(names: list[str]) -> int:
    if unknown := set(names) - set(SECONDS):
        raise SystemExit(f"Unknown job {unknown.pop()!r}. Choose from {', '.join(SECONDS)}.")
    if torch.cuda.is_available():
        print(f"Checking {torch.cuda.get_device_name()} with torch {torch.__version__}.")
    else:
        print("There is no CUDA GPU. The same code runs on the CPU at toy size, and no speed is held to its target.")
    here = Path(__file__).resolve().parent
    with tempfile.TemporaryDirectory() as folder:
        os.environ.update(HF_HUB_OFFLINE="1", HF_DATASETS_CACHE=folder, PYTHONPATH=f"{here}{os.pathsep}{here.parent}")
        jobs = [Job(name, [sys.executable, "-m", f"gpu_checks.{name}"], SECONDS[name]) for name in names or SECONDS]
        return run_jobs(jobs, Path(folder), spare_seconds=sum(SECONDS.values()) - sum(job.seconds for job in jobs))


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
