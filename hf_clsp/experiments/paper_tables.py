"""Each table's settings, columns and measures. The files in paper_figures/ hold the paper's figures, never ours."""

import csv
from dataclasses import dataclass
from importlib.resources import files

from hf_clsp.core.methods import ACCURACIES
from hf_clsp.core.presets import BENCHMARKS, PRESETS, Preset

PRUNING_TABLE, ENCODER_TABLE = 4, 6
_TEST, _TRANSDUCTIVE = ACCURACIES
# Which form of LWS the paper trained is not established, so both are run.
_PLAIN = ("cc", "proden", "lws", "lwc", "cavl")


@dataclass(frozen=True)
class Table:
    title: str
    presets: list[Preset]
    # Training methods, or encoders in Table 6.
    columns: tuple[str, ...]
    accuracies: tuple[str, ...] = ()


def _presets(*benchmarks: str, long_tailed: bool = False) -> list[Preset]:
    return [each for each in PRESETS.values() if each.benchmark in benchmarks and bool(each.imbalance) == long_tailed]


_CIFAR = _presets("cifar10", "cifar100"), (*_PLAIN, "pico", "cr", "able", "idgp", "pop")
_LONG_TAILED = _presets("cifar10", "cifar100", long_tailed=True), (*_PLAIN, "cr", "solar", "records")
_TINY_IMAGENET = _presets("tiny-imagenet"), (*_PLAIN, "cr")
_ENCODERS = ("resnet-s", "resnet-ssl", "resnet-i", "clip", "blip2")
TABLES = {
    1: Table("test accuracy (%) on CIFAR", *_CIFAR, (_TEST,)),
    2: Table("test and transductive accuracy (%) on VOC", _presets("voc"), _LONG_TAILED[1], ACCURACIES),
    3: Table("test accuracy (%) on long-tailed CIFAR", *_LONG_TAILED, (_TEST,)),
    PRUNING_TABLE: Table("mean set size, α and β", _presets(*BENCHMARKS), ("clsp",)),
    ENCODER_TABLE: Table("F0.5 (%) of pruning, which the paper calls F1", _presets(*BENCHMARKS), _ENCODERS),
    7: Table("transductive accuracy (%) on CIFAR", *_CIFAR, (_TRANSDUCTIVE,)),
    8: Table("transductive accuracy (%) on long-tailed CIFAR", *_LONG_TAILED, (_TRANSDUCTIVE,)),
    9: Table("transductive accuracy (%) on Tiny-ImageNet", *_TINY_IMAGENET, (_TRANSDUCTIVE,)),
    10: Table("test accuracy (%) on Tiny-ImageNet", *_TINY_IMAGENET, (_TEST,)),
}


def papers_figure(number: int, preset: Preset, column: str, measure: str) -> str | None:
    """A figure as the paper prints it, or None where the paper has none."""
    text = (files(__package__) / "paper_figures" / f"table_{number}.csv").read_text(encoding="utf-8")
    rows = {(row.pop("setting"), row.pop("measure")): row for row in csv.DictReader(text.splitlines())}
    return rows[preset.name, measure].get("lws" if column == "lwc" else column)


def recipe_name(preset: Preset, method: str) -> str:
    if preset.imbalance:
        return f"{preset.benchmark}-lt/{method}"
    # On CIFAR the paper trains these with its own base, and not with their authors' recipes.
    if preset.benchmark.startswith("cifar") and method in _PLAIN:
        return "clsp"
    return f"{preset.benchmark}/{method}"
