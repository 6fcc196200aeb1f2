"""`hf-clsp compare`."""

from argparse import ArgumentParser, Namespace
from itertools import chain
from pathlib import Path

from hf_clsp.cli.help import put_first
from hf_clsp.cli.options import names, path
from hf_clsp.cli.outcome import Outcome
from hf_clsp.cli.training_options import add_training_options, training_settings
from hf_clsp.core.errors import InputError

HELP = "train alike on the original sets, the pruned sets, the majority, the resolved labels and true labels"


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("source", metavar="SOURCE", help="a folder that prune or resolve wrote, or its Hub id")
    add(
        "--methods",
        type=names,
        nargs="+",
        metavar="A,B",
        help="training methods, or module:Class (default: cc,proden; with a recipe or on resolved data, as in train)",
    )
    add(
        "--source-config",
        "--configs",
        dest="configs",
        type=names,
        nargs="+",
        metavar="A,B",
        help="the configs to read and set side by side (default: the default one)",
    )
    add("--folds", type=int, metavar="N", help="test by cross-validation over train, for data without a test split")
    add("--seeds", type=int, metavar="N", help="how many seeds (default: 3, and 1 with --folds)")
    add("--seed", type=int, default=0, metavar="N", help="the first seed (default: 0)")
    add("--skip-true-labels", action="store_true", help="do not train on the true labels")
    add("--limit", type=int, metavar="N", help="take the first N rows of each split")
    add("--out", type=path, metavar="DIR", help="a folder for the curves, the JSON and the finished runs")
    add("--add-to-card", action="store_true", help="put the tables into the card of the folder SOURCE")
    add_training_options(parser.add_argument_group("training"))
    put_first(parser, "--methods", "--model", "--epochs", "--seeds", "--folds", "--out")


def run(args: Namespace) -> Outcome:
    chosen = {"model": args.model, "epochs": args.epochs, "recipe": args.recipe, "settings": training_settings(args)}

    from hf_clsp.core.manifest import CARD_NAME
    from hf_clsp.experiments.compare import PAGE_NAME, Comparison
    from hf_clsp.experiments.label_kinds import PRUNED
    from hf_clsp.hub.cards import Card
    from hf_clsp.publishing.folder import add_comparison
    from hf_clsp.reporting.comparison import comparison_markdown, describe_comparison
    from hf_clsp.sources.load import load
    from hf_clsp.sources.locate import find_our_config
    from hf_clsp.training.train import is_main_process

    methods = list(chain(*args.methods or ()))
    comparison = Comparison(args.out, methods, args.seeds, args.seed, args.folds, args.skip_true_labels, chosen)
    source, configs = Path(args.source).expanduser(), list(chain(*args.configs or ())) or [None]
    stored = [find_our_config(source, name) for name in configs] if args.add_to_card else []
    if not all(each and each[0].name in Card.read(each[0].parent / CARD_NAME).configs for each in stored):
        raise InputError(
            f"--add-to-card needs a folder that hf-clsp wrote, and {args.source} is not one. Leave it out."
        )
    data = {name or PRUNED: load(args.source, name, limit=args.limit) for name in configs}
    facts = comparison.run(data)

    lines = [describe_comparison(facts)]
    lines.append(f"Curves: {args.out / PAGE_NAME}" if args.out else "--out DIR writes the curves by epoch.")
    if args.add_to_card and is_main_process():
        card = add_comparison(dict(filter(None, stored)), comparison_markdown(facts))
        lines.append(f"Added the tables to {card}.")
    return Outcome(facts | {"out": args.out and str(args.out)}, "\n".join(lines), is_main_process())
