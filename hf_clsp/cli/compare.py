"""`hf-clsp compare`."""

import gc
from argparse import ArgumentParser, Namespace
from collections.abc import Sequence
from itertools import chain
from pathlib import Path
from typing import Any

from hf_clsp.cli.help import put_first
from hf_clsp.cli.options import add_set_options, add_source_options, names, path
from hf_clsp.cli.outcome import Outcome
from hf_clsp.cli.training_options import add_criterion, add_training_options, training_settings
from hf_clsp.core.errors import InputError

HELP = "train alike on the original sets, the pruned sets, the majority, the resolved labels and true labels"


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "--methods",
        type=names,
        nargs="+",
        metavar="A,B",
        help="training methods, all, or module:Class (default: cc,proden; as in train with a recipe or resolved data)",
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
    add("--search", type=int, metavar="N", help="tune each method in N trials, without true labels")
    add_criterion(parser, dest="criterion", help="what judges the trials (default: covering-rate)")
    add("--seeds", type=int, metavar="N", help="how many seeds, counted from --seed (default: 3, and 1 with --folds)")
    add("--names", type=names, metavar="A,B", help="the datasets' names in the tables (default: those of the sources)")
    add("--skip-true-labels", action="store_true", help="do not train on the true labels")
    add("--out", type=path, metavar="DIR", help="a folder for the tables, the curves and the finished runs")
    add("--add-to-card", action="store_true", help="put its tables into the card of each folder SOURCE")
    add_training_options(parser.add_argument_group("training"))
    add_source_options(parser, several=True)
    add_set_options(parser)
    put_first(parser, "--methods", "--model", "--epochs", "--seeds", "--folds", "--search", "--out")


def run(args: Namespace) -> Outcome:
    chosen = {"model": args.model, "epochs": args.epochs, "recipe": args.recipe, "settings": training_settings(args)}

    from hf_clsp.cli.stages import read_data
    from hf_clsp.experiments.compare import FILE_NAMES, Comparison, naming
    from hf_clsp.experiments.label_kinds import PRUNED
    from hf_clsp.publishing.folder import add_comparison
    from hf_clsp.reporting.comparison import comparison_markdown, describe_comparison
    from hf_clsp.training.train import is_main_process

    # Trainer collects garbage around each run, and would walk through all that the libraries have imported.
    gc.freeze()
    methods = list(chain(*args.methods or ()))
    comparison = Comparison(
        args.out, methods, args.seeds, args.seed, args.folds, args.skip_true_labels, chosen, args.search, args.criterion
    )
    sources, configs = _named_sources(args), list(chain(*args.configs or ())) or [None]
    if args.add_to_card and (args.simulate or args.imbalance or args.noise):
        raise InputError("--add-to-card describes the stored sets, and these would be others. Leave it out.")
    stored = {name: _stored_configs(source, configs) for name, source in sources.items() if args.add_to_card}
    data = {}
    for name, source in sources.items():
        with naming(name, among=len(sources)):
            flags = vars(args) | {"source": source}
            data[name] = {each or PRUNED: read_data(Namespace(**flags, config_name=each)) for each in configs}
    facts = comparison.run(data, by_name=len(data) > 1)

    datasets = facts["datasets"] if len(data) > 1 else dict.fromkeys(data, facts)
    lines = [describe_comparison(datasets)]
    if args.out:
        lines.append(f"Wrote {', '.join(FILE_NAMES)} to {args.out}.")
    else:
        lines.append("--out DIR writes the curves by epoch, and the table as LaTeX and CSV.")
    for name, folders in stored.items() if is_main_process() else ():
        lines.append(f"Added the tables to {add_comparison(folders, comparison_markdown(datasets[name]))}.")
    return Outcome(facts | {"out": args.out and str(args.out)}, "\n".join(lines), is_main_process())


def _named_sources(args: Namespace) -> dict[str, str]:
    from hf_clsp.experiments.compare import names_of
    from hf_clsp.runtime.messages import logger

    titles = names_of(args.source) if args.names is None else args.names
    if not len(titles) == len(set(titles)) == len(args.source):
        raise InputError(
            f"--names needs a different name for each source, with commas between: {len(args.source)} in all."
        )
    sources = dict(zip(titles, args.source, strict=True))
    if len(sources) > 1 and args.names is None:
        called = ", ".join(f"{name!r} is {source}" for name, source in sources.items())
        logger.info(f"In the tables, {called}. --names gives other names.")
    return sources


def _stored_configs(source: str, configs: Sequence[str | None]) -> dict[Path, Any]:
    """The manifests of the configs that are compared, by their folders."""
    from hf_clsp.core.manifest import CARD_NAME
    from hf_clsp.hub.cards import Card
    from hf_clsp.sources.locate import find_our_config

    stored = [find_our_config(Path(source).expanduser(), name) for name in configs]
    if not all(each and each[0].name in Card.read(each[0].parent / CARD_NAME).configs for each in stored):
        raise InputError(f"--add-to-card needs a folder that hf-clsp wrote, and {source} is not one. Leave it out.")
    return dict(filter(None, stored))
