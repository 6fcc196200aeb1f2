"""Read a simulation written as text, such as `uniform:0.4`."""

from dataclasses import dataclass

from hf_clsp.core.errors import InputError

UNIFORM, LABEL_DEPENDENT, HIERARCHICAL, INSTANCE_DEPENDENT, MATRIX = (
    "uniform",
    "label-dependent",
    "hierarchical",
    "instance-dependent",
    "matrix",
)
_EXAMPLES = "uniform:0.4, label-dependent, hierarchical:0.5, instance-dependent:0.4 or matrix:FILE"


@dataclass(frozen=True)
class Simulation:
    generator: str
    rate: float | None = None
    matrix_file: str | None = None


def parse_simulation(spec: str) -> Simulation:
    name, _, argument = (part.strip() for part in spec.partition(":"))
    generator = name.lower().replace("_", "-")
    if generator == MATRIX and argument:
        return Simulation(generator, matrix_file=argument)
    if generator == LABEL_DEPENDENT and not argument:
        return Simulation(generator)
    if generator not in (UNIFORM, HIERARCHICAL, INSTANCE_DEPENDENT):
        raise InputError(f"Unknown simulation {spec!r}. Write {_EXAMPLES}.")
    try:
        if 0 <= float(argument) <= 1:
            return Simulation(generator, float(argument))
    except ValueError:
        pass
    raise InputError(
        f"The simulation {spec!r} needs a rate from 0 to 1, as in {generator}:0.4. "
        "It is the chance that a false label is a candidate."
    )
