"""The host waits for the GPU at most once in ten steps."""

from host_waits import waits_per_step

from gpu_checks.jobs import check, require
from gpu_checks.machine import HAS_GPU

TARGET = 0.1


def waits_seldom(method: str) -> str:
    found = waits_per_step(method, "convnet")
    finding = f"{found:.2f} waits a step{'' if HAS_GPU else ' on a simulated GPU'} (the target is {TARGET})"
    require(found > 0, "No wait was counted, though every run has some.")
    require(found <= TARGET, finding)
    return finding


if __name__ == "__main__":
    for method in ("cc", "proden", "pico", "papi", "cr"):
        check(method, waits_seldom, method)
