"""`hf-clsp presets`."""

from argparse import ArgumentParser, Namespace
from dataclasses import asdict

from hf_clsp.cli.outcome import Outcome
from hf_clsp.core.presets import BENCHMARKS, ENCODER, PRESETS
from hf_clsp.reporting.terminal import aligned

HELP = "list the paper's settings, for --preset"


def add_arguments(parser: ArgumentParser) -> None:
    """This command has no arguments."""


def run(args: Namespace) -> Outcome:
    facts, rows = {}, [["Preset", "Source", "Sets", "Imbalance", "k", "tau", "In the paper"]]
    for name, preset in PRESETS.items():
        benchmark = BENCHMARKS[preset.benchmark]
        origin = {"source": benchmark.hub_id, "credit": benchmark.credit, "encoder": ENCODER, "paper": preset.tables}
        facts[name] = asdict(preset) | origin
        numbers = (str(preset.imbalance or ""), str(preset.k), str(preset.tau))
        rows.append(
            [name, benchmark.hub_id or "your VOC 2007 devkit", preset.simulation or "real", *numbers, preset.tables]
        )
    return Outcome(facts, "\n".join(aligned(rows, indent="")))
