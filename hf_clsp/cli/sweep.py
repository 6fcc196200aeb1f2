"""`hf-clsp sweep`."""

from argparse import ArgumentParser, Namespace
from dataclasses import replace
from itertools import chain
from typing import Any

from hf_clsp.cli.help import put_first
from hf_clsp.cli.options import (
    add_feature_options,
    add_index_option,
    add_method_options,
    add_set_options,
    add_source_options,
    names,
    path,
)
from hf_clsp.cli.outcome import Outcome
from hf_clsp.experiments.grid import sweep_settings
from hf_clsp.neighbours.settings import index_name

HELP = "try many values of k and τ, or of the coverage, from one search"


def add_arguments(parser: ArgumentParser) -> None:
    group = parser.add_argument_group("the settings to try (default: both methods, over a range of settings)")
    add_method_options(group)
    group.add_argument("--k", type=whole_numbers, nargs="+", metavar="N,N", help="numbers of neighbours")
    group.add_argument("--tau", type=numbers, nargs="+", metavar="T,T", help="values of τ, for the paper's rule")
    group.add_argument(
        "--coverage", type=numbers, nargs="+", metavar="B,B", help="shares of the extra labels to remove (β)"
    )
    add_index_option(group, "exact")
    parser.set_defaults(index="exact")
    group.add_argument("--out", type=path, metavar="FILE.html", help="also write the plots, as one page")
    group.add_argument("--overwrite", action="store_true", help="replace that page if it exists")
    add_source_options(parser)
    add_set_options(parser)
    add_feature_options(parser)
    put_first(parser, "--coverage", "--k", "--tau", "--out")


def whole_numbers(text: str) -> list[int]:
    return [int(word) for word in names(text)]


def numbers(text: str) -> list[float]:
    return [float(word) for word in names(text)]


def run(args: Namespace) -> Outcome:
    chosen: dict[str, Any] = {"method": args.method, "ties": args.ties, "seed": args.seed}
    for name, lists in {"k": args.k, "tau": args.tau, "coverage": args.coverage}.items():
        chosen[name] = lists and list(chain(*lists))
    sweep_settings(**chosen)

    from hf_clsp.cli import stages
    from hf_clsp.experiments.sweep import check_page, sweep
    from hf_clsp.pruning.prune import check_prunable
    from hf_clsp.reporting.sweep import describe_sweep

    check_page(args.out, overwrite=args.overwrite)
    data = stages.read_data(args)
    for settings in sweep_settings(**chosen, num_rows=len(data["train"])):
        check_prunable(data, replace(settings, index=index_name(args.index)))
    facts = sweep(stages.embed_data(data, args), **chosen, index=args.index, file=args.out, overwrite=args.overwrite)
    lines = [describe_sweep(facts), *[f"Wrote the plots to {args.out}."] * bool(args.out)]
    return Outcome(facts | {"out": args.out and str(args.out)}, "\n".join(lines))
