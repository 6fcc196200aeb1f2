"""`hf-clsp embed`."""

from argparse import ArgumentParser, Namespace

from hf_clsp.cli.help import put_first
from hf_clsp.cli.options import (
    add_feature_options,
    add_output_options,
    add_set_options,
    add_source_options,
    apply_preset,
)
from hf_clsp.cli.outcome import SILENCE, Outcome

HELP = "add embeddings, and write the data unpruned"


def add_arguments(parser: ArgumentParser) -> None:
    add_output_options(parser)
    add_source_options(parser, with_preset=True)
    add_set_options(parser)
    add_feature_options(parser)
    put_first(parser, "--out", "--encoder", "--text-column", "--image-column", "--limit")


def run(args: Namespace) -> Outcome:
    apply_preset(args)
    from hf_clsp.cli import stages
    from hf_clsp.runtime.sharing import together

    with together() as team:
        stages.check_output(args)
        data = stages.embed_data(stages.read_data(args), args)
        features = data["train"].features
        summary = f"{sum(data.num_rows.values()):,} rows have embeddings of {features['embedding'].length:,} numbers."
        sets = () if "candidates" in features else ("--simulate", "uniform:0.4")
        return SILENCE if team.rank else stages.write_data(data, args, summary, ("prune", *sets, "--out", "pruned"))
