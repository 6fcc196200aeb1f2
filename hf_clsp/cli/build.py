"""`hf-clsp build`."""

from argparse import ArgumentParser, Namespace

from hf_clsp.cli.help import put_first
from hf_clsp.cli.options import (
    add_embeddings_options,
    add_output_options,
    add_set_options,
    add_source_options,
    apply_preset,
)
from hf_clsp.cli.outcome import Outcome

HELP = "read or simulate candidate sets, and write them unpruned"


def add_arguments(parser: ArgumentParser) -> None:
    add_output_options(parser)
    add_source_options(parser, with_preset=True)
    add_set_options(parser)
    add_embeddings_options(parser.add_argument_group("features"))
    put_first(parser, "--out", "--simulate", "--candidates-column", "--label-column", "--votes", "--limit")


def run(args: Namespace) -> Outcome:
    apply_preset(args)
    from hf_clsp.cli import stages
    from hf_clsp.dataset.tables import read_sets
    from hf_clsp.sources.splits import require_candidates

    stages.check_output(args)
    data = stages.read_data(args)
    require_candidates(data)
    sets = read_sets(data["train"], "candidates")
    summary = f"Built {len(sets):,} sets over {sets.num_classes:,} classes, of mean size {sets.sizes.mean():.2f}."
    return stages.write_data(data, args, summary, ("prune", "--out", "pruned"))
