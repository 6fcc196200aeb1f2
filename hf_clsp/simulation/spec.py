"""Read a simulation written as text, such as `uniform:0.4`."""

from dataclasses import dataclass

from hf_clsp.core.errors import InputError


@dataclass(frozen=True)
class Simulation:
    generator: str
    rate: float


def parse_simulation(spec: str) -> Simulation:
    generator, _, rate = (part.strip() for part in str(spec).lower().partition(":"))
    if generator != "uniform":
        raise InputError(f"Unknown simulation {spec!r}. Write uniform:RATE, as in uniform:0.4.")
    try:
        if 0 <= float(rate) <= 1:
            return Simulation(generator, float(rate))
    except ValueError:
        pass
    raise InputError(
        f"The simulation {spec!r} needs a rate from 0 to 1, as in uniform:0.4. "
        "It is the chance that each false label is a candidate."
    )
