"""`accelerate launch` with the shipped configs, on the CPU and the loopback interface."""

import os
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

from tests.support.data import TESTS

CONFIGS = TESTS.parent / "trainers" / "accelerate"


def gloo_workers():
    names = []
    for thread in Path("/proc/self/task").iterdir():
        # A thread may end meanwhile.
        with suppress(OSError):
            names.append((thread / "comm").read_text())
    return names.count("pt_gloo_runloop\n")


def _launch(config, port, *words):
    environment = os.environ | {"ACCELERATE_USE_CPU": "true", "OMP_NUM_THREADS": "1", "PYTHONPATH": str(TESTS.parent)}
    flags = ["--config_file", CONFIGS / config, "--num_processes", 2, "--main_process_ip", "127.0.0.1"]
    command = [sys.executable, "-m", "accelerate.commands.launch", *flags, "--main_process_port", port, *words]
    return subprocess.run(
        list(map(str, command)), env=environment, capture_output=True, text=True, timeout=600, check=False
    )


def _free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def launch(*words):
    return _launch("multi_gpu.yaml", _free_port(), "--mixed_precision", "no", *words)


def launch_on_two_machines(*words):
    port = _free_port()
    with ThreadPoolExecutor() as pool:
        return list(pool.map(lambda rank: _launch("multi_machine.yaml", port, "--machine_rank", rank, *words), (0, 1)))
