"""`hf-clsp embed`."""

from argparse import ArgumentParser, Namespace

from hf_clsp.cli.options import add_encoder_options, add_output_options, add_source_options
from hf_clsp.cli.outcome import Outcome

HELP = "embed the images, and write them unpruned"


def add_arguments(parser: ArgumentParser) -> None:
    add_output_options(parser)
    add_source_options(parser)
    add_encoder_options(parser)


def run(args: Namespace) -> Outcome:
    from hf_clsp.cli import stages

    stages.check_output(args)
    data = stages.embed_data(stages.read_data(args), args)
    features = data["train"].features
    summary = f"{sum(data.num_rows.values()):,} rows have embeddings of {features['embedding'].length:,} numbers."
    sets = () if "candidates" in features else ("--simulate", "uniform:0.4")
    return stages.write_data(data, args, summary, ("prune", *sets, "--out", "pruned"))
