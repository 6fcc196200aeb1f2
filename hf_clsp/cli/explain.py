"""`hf-clsp explain`."""

from argparse import ArgumentParser, Namespace
from dataclasses import asdict

from hf_clsp.cli.outcome import Outcome

HELP = "say why a row got its resolved label, or why it lost or kept each label"


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("source", metavar="DIR", help="a folder that `prune` or `resolve` wrote, or its Hub id")
    parser.add_argument("--row", type=int, required=True, metavar="N", help="a training row, counted from 0")
    parser.add_argument("--source-config", dest="config_name", metavar="NAME", help="the config to read")
    parser.add_argument(
        "--method", metavar="MODULE:CLASS", help="your own scorer, if it pruned the data and its scores are not stored"
    )


def run(args: Namespace) -> Outcome:
    from hf_clsp.reporting.explain import explain_stored

    explanations = explain_stored(args.source, args.config_name, args.row, args.method)
    (_, first), *others = explanations.items()
    facts = asdict(first) | {step: asdict(explanation) for step, explanation in others}
    return Outcome(facts, "\n\n".join(map(str, explanations.values())))
