"""`hf-clsp prune`."""

from argparse import ArgumentParser, Namespace

from hf_clsp.cli.options import (
    add_feature_options,
    add_output_options,
    add_set_options,
    add_source_options,
    apply_preset,
)
from hf_clsp.cli.outcome import Outcome
from hf_clsp.pruning.settings import DEFAULT_K, DEFAULT_TAU, METHODS, TIE_RULES, pruning_settings

HELP = "shrink the candidate sets, and write a dataset folder"


def add_arguments(parser: ArgumentParser) -> None:
    add_output_options(parser)
    group = parser.add_argument_group("pruning")
    group.add_argument("--method", type=str.lower, choices=METHODS, help="clsp is the paper's rule")
    group.add_argument("--k", type=int, metavar="N", help=f"how many neighbours vote (default: {DEFAULT_K})")
    group.add_argument(
        "--tau",
        type=float,
        metavar="T",
        help=f"the share of each set's spare labels to remove (default: {DEFAULT_TAU})",
    )
    group.add_argument(
        "--ties",
        type=str.lower,
        choices=TIE_RULES,
        default="keep",
        help="keep labels that are tied at the cut, or break ties at random (default: keep)",
    )
    group.add_argument("--index", type=str.lower, choices=["exact"], default="exact", help="how neighbours are found")
    add_source_options(parser, with_preset=True)
    add_set_options(parser)
    add_feature_options(parser)


def run(args: Namespace) -> Outcome:
    apply_preset(args)
    chosen = {"method": args.method, "k": args.k, "tau": args.tau, "ties": args.ties, "seed": args.seed}
    settings = pruning_settings(**chosen)

    from hf_clsp.cli import stages
    from hf_clsp.workflows.prune import check_prunable, prune

    stages.check_output(args)
    data = stages.read_data(args)
    check_prunable(data, settings)
    result = prune(stages.embed_data(data, args), **chosen)
    next_step = ("train", "--method", "proden", "--model", "linear", "--out", "model")
    return stages.write_data(result.dataset, args, str(result), next_step)
