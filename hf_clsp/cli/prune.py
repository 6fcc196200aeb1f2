"""`hf-clsp prune`."""

from argparse import ArgumentParser, Namespace
from typing import TYPE_CHECKING

from hf_clsp.cli.help import put_first
from hf_clsp.cli.options import (
    add_feature_options,
    add_index_option,
    add_method_options,
    add_output_options,
    add_set_options,
    add_source_options,
    apply_preset,
)
from hf_clsp.cli.outcome import SILENCE, Outcome
from hf_clsp.core.choice import Choice
from hf_clsp.core.pruning_methods import ADAPTIVE_K, DEFAULT_K, DEFAULT_TAU
from hf_clsp.pruning.settings import pruning_settings

if TYPE_CHECKING:
    from hf_clsp.api.prune import PruningResult

HELP = "remove probably false labels from the candidate sets, and write a dataset folder"


def add_arguments(parser: ArgumentParser) -> None:
    add_output_options(parser)
    group = parser.add_argument_group("pruning")
    add_method_options(group)
    group.add_argument(
        "--coverage",
        type=float,
        metavar="B",
        help="the share of the extra labels to remove (β), from 0 to 1 (default: automatic)",
    )
    group.add_argument(
        "--max-error",
        type=float,
        metavar="A",
        help="the largest share of rows that may lose their true label (α), with 95%% confidence; see `hf-clsp audit`",
    )
    group.add_argument(
        "--k", type=int, metavar="N", help=f"how many neighbours (default: {ADAPTIVE_K}, or {DEFAULT_K} for clsp)"
    )
    group.add_argument(
        "--tau",
        type=float,
        metavar="T",
        help=f"clsp: the share of each set's extra labels to remove (default: {DEFAULT_TAU})",
    )
    add_index_option(group, "exact, and for the adaptive method auto beyond 100,000 rows")
    add_source_options(parser, with_preset=True)
    add_set_options(parser)
    add_feature_options(parser)
    put_first(
        parser,
        "--out",
        "--coverage",
        "--max-error",
        "--simulate",
        "--candidates-column",
        "--label-column",
        "--encoder",
        "--limit",
    )


def run(args: Namespace) -> Outcome:
    apply_preset(args)
    chosen = {name: getattr(args, name) for name in ("method", "k", "tau", "coverage", "max_error", "ties", "seed")}
    settings = pruning_settings(**chosen, index=args.index)

    from hf_clsp.api.prune import pruning_result
    from hf_clsp.api.stages import caches_of
    from hf_clsp.cli import stages
    from hf_clsp.pruning.prune import check_prunable, search_for_pruning
    from hf_clsp.runtime.sharing import together

    with together() as team:
        stages.check_output(args)
        data = stages.read_data(args)
        check_prunable(data, settings)
        stages.check_answers_kept(data, args)
        data = stages.embed_data(data, args)
        finish = search_for_pruning(data, dict(data), settings, caches_of(args.source, args.out))
        return SILENCE if team.rank else _write(pruning_result(finish()), args)


def _write(result: "PruningResult", args: Namespace) -> Outcome:
    from hf_clsp.cli import stages
    from hf_clsp.reporting.summary import describe_choice
    from hf_clsp.runtime.messages import logger

    next_step = ("train", "--out", "model")
    outcome = stages.write_data(result.dataset, args, str(result), next_step, result.save)
    if args.json:
        # The caveats are for people, who do not read the JSON.
        for note in describe_choice(result.metrics, result.settings, Choice.from_dict(result.choice)) + result.warnings:
            logger.warning(note)
    added = {"choice": result.choice, "alpha_bound": result.choice.get("alpha_bound"), "warnings": result.warnings}
    return Outcome(
        outcome.facts | added | {"search": result.search, "recall": result.search.get("recall")}, outcome.text
    )
