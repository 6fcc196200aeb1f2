"""The settings of the CLSP paper: the sets of its Tables 3 and 4, with the k and τ of its Table 5."""

from dataclasses import dataclass

from hf_clsp.core.errors import InputError, listing

# Named by every preset, so that a published benchmark does not depend on the machine.
ENCODER = "blip2"


@dataclass(frozen=True)
class Benchmark:
    # None where the data is not on the Hub, and the user has to give it.
    hub_id: str | None
    credit: str
    min_classes: int = 1


@dataclass(frozen=True)
class Preset:
    benchmark: str
    config: str
    simulation: str | None
    k: int
    tau: float
    imbalance: int | None = None

    @property
    def name(self) -> str:
        return f"{self.benchmark}-{self.config}" if self.simulation else self.benchmark

    @property
    def tables(self) -> str:
        return "Tables 3 and 5" if self.imbalance else "Tables 4 and 5"


_CIFAR = "Krizhevsky, Learning Multiple Layers of Features from Tiny Images, 2009."
BENCHMARKS = {
    "cifar10": Benchmark("uoft-cs/cifar10", _CIFAR),
    "cifar100": Benchmark("uoft-cs/cifar100", _CIFAR),
    "tiny-imagenet": Benchmark("zh-plus/tiny-imagenet", "Stanford CS231n, from ImageNet; for non-commercial research."),
    # The filter behind the published crops is not known. This one comes closest to their mean set size.
    "voc": Benchmark(
        None, "Everingham et al., PASCAL VOC 2007; the photographs are under Flickr's terms.", min_classes=2
    ),
}


def _simulated(benchmark: str, simulation: str, k: int, tau: float) -> Preset:
    generator = simulation.partition(":")[0]
    return Preset(benchmark, simulation.replace(":", "-") if generator == "uniform" else generator, simulation, k, tau)


def _long_tailed(benchmark: str, *rates: float) -> list[Preset]:
    return [
        Preset(benchmark, f"lt{imbalance}-uniform-{rate}", f"uniform:{rate}", 50, 0.2, imbalance)
        for rate in rates
        for imbalance in (50, 100)
    ]


PRESETS = {
    preset.name: preset
    for preset in (
        _simulated("cifar10", "uniform:0.4", 150, 0.6),
        _simulated("cifar10", "uniform:0.6", 150, 0.6),
        _simulated("cifar10", "label-dependent", 50, 0.6),
        _simulated("cifar10", "instance-dependent:0.4", 5, 0.2),
        *_long_tailed("cifar10", 0.3, 0.5),
        _simulated("cifar100", "uniform:0.05", 150, 0.6),
        _simulated("cifar100", "uniform:0.1", 150, 0.6),
        _simulated("cifar100", "hierarchical:0.5", 150, 0.6),
        _simulated("cifar100", "instance-dependent:0.04", 5, 0.2),
        *_long_tailed("cifar100", 0.03, 0.05),
        _simulated("tiny-imagenet", "uniform:0.01", 150, 0.4),
        _simulated("tiny-imagenet", "uniform:0.05", 150, 0.4),
        _simulated("tiny-imagenet", "instance-dependent:0.04", 50, 0.2),
        Preset("voc", "real", None, 5, 0.1),
    )
}


def find_preset(name: str) -> Preset:
    if name.lower() not in PRESETS:
        raise InputError(f"Unknown preset {name!r}. Choose from {listing(PRESETS, most=len(PRESETS))}.")
    return PRESETS[name.lower()]


def source_of(benchmark: str) -> str:
    """The Hub id to read when the user gives no source."""
    if (hub_id := BENCHMARKS[benchmark].hub_id) is None:
        raise InputError(
            f"The {benchmark} data is not on the Hub. Give a source: the VOC 2007 devkit, as a tar or a folder, or the "
            "folder of finished crops."
        )
    return hub_id
