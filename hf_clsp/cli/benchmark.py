"""`hf-clsp benchmark`."""

from argparse import ArgumentParser, Namespace
from typing import Any

from hf_clsp.cli.help import put_first
from hf_clsp.cli.options import add_encoder_options, add_output_options
from hf_clsp.cli.outcome import Outcome
from hf_clsp.core.presets import BENCHMARKS

HELP = "build all of the paper's configs for one benchmark, original and pruned"


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("name", choices=BENCHMARKS, help="the benchmark")
    parser.add_argument(
        "source", nargs="?", metavar="SOURCE", help="a local copy of the data (default: the Hub; VOC is not there)"
    )
    parser.add_argument("--limit", type=int, metavar="N", help="take the first N rows of each split")
    parser.add_argument("--seed", type=int, default=0, metavar="N", help="seeds the simulated sets (default: 0)")
    add_encoder_options(parser.add_argument_group("to use another encoder than BLIP-2"))
    add_output_options(parser, with_config=False)
    put_first(parser, "--out", "--limit")


def run(args: Namespace) -> Outcome:
    from hf_clsp.cli import stages
    from hf_clsp.experiments.benchmark import build_benchmark

    stages.check_push_flags(args)
    chosen = {name: getattr(args, name) for name in ("source", "encoder", "image_size", "limit", "seed")}
    configs = build_benchmark(args.name, args.out, **chosen)
    facts: dict[str, Any] = {"configs": configs, "out": str(args.out)}
    lines = [f"{'Config':<22}{'Rows':>8}{'Mean set size':>17}{'α':>8}{'β':>7}"]
    lines += [_line(name, result["metrics"]) for name, result in configs.items()]
    lines.append(f"Wrote these configs to {args.out}. Each has an unpruned copy, called NAME-original.")
    if args.push_to_hub is not None:
        facts["commit_url"] = stages.push_output(args)
        lines.append(f"Pushed them: {facts['commit_url']}")
    return Outcome(facts, "\n".join(lines))


def _line(name: str, metrics: dict[str, Any]) -> str:
    sizes = f"{metrics['mean_candidates_before']:.2f} → {metrics['mean_candidates_after']:.2f}"
    alpha = "unknown" if metrics["alpha"] is None else f"{metrics['alpha']:.2%}"
    return f"{name:<22}{metrics['rows']:>8,}{sizes:>17}{alpha:>8}{metrics['beta']:>7.3f}"
