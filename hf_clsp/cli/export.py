"""`hf-clsp export`."""

import os
from argparse import ArgumentParser, Namespace
from pathlib import Path

from hf_clsp.cli.help import put_first
from hf_clsp.cli.options import path
from hf_clsp.cli.outcome import Outcome, command_line, with_next_steps
from hf_clsp.core.errors import InputError, flag_of
from hf_clsp.core.paths import is_same_path

HELP = "write a dataset as a CSV, Excel, JSON Lines or .mat file, or a model so that it runs without hf_clsp"

_INPUTS = {"text": "texts", "images": "pictures", "columns": "the numeric columns", "embeddings": "embeddings"}


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("source", metavar="SOURCE", help="a dataset's or a model's folder that hf-clsp wrote, or its Hub id")
    add(
        "--out",
        type=path,
        required=True,
        metavar="PATH",
        help="a .csv, .tsv, .xlsx, .jsonl or .mat file for a dataset; a folder for a model",
    )
    add = parser.add_argument_group("for a dataset").add_argument
    add("--source-config", dest="config_name", metavar="NAME", help="the config to read")
    add("--split", metavar="NAME", help="one split (default: all in a table, train in a .mat file)")
    add(
        "--rest",
        type=path,
        metavar="FILE",
        help="write the rows that `resolve --min-accuracy` accepted to --out, and the other training rows to FILE",
    )
    add("--overwrite", action="store_true", help="replace a file that exists")
    add = parser.add_argument_group("for a model whose encoder has moved, or is not recorded").add_argument
    add("--encoder", metavar="ID", help="the Hub id or folder of the encoder that made the model's embeddings")
    add("--image-size", type=int, metavar="PIXELS", help="the size at which that encoder saw its images")
    put_first(parser, "--out", "--overwrite")


def run(args: Namespace) -> Outcome:
    if _is_model(args):
        _refuse_flags("a dataset", source_config=args.config_name, split=args.split, rest=args.rest)
        return _export_model(args)
    _refuse_flags("a model", encoder=args.encoder, image_size=args.image_size)
    return _export_data(args)


def _is_model(args: Namespace) -> bool:
    """A local source shows what it is. For a Hub id, --out decides: only a dataset goes into one file."""
    from hf_clsp.core.manifest import read_manifests
    from hf_clsp.exporting.export import is_table_name

    if not os.path.exists(source := os.path.expanduser(args.source)):  # noqa: PTH110, PTH111
        return not is_table_name(args.out)
    is_model = Path(source, "config.json").is_file() and not read_manifests(Path(source))
    if is_model and is_table_name(args.out):
        raise InputError(
            f"{args.source} is a model, which is exported to a folder. Give --out a folder's name. To write its "
            "predictions to a table, use `hf-clsp predict`."
        )
    return is_model


def _refuse_flags(meant_for: str, **flags: object) -> None:
    if given := next((name for name, value in flags.items() if value is not None), None):
        raise InputError(f"{flag_of(given)} is only for exporting {meant_for}. Leave it out.")


def _export_model(args: Namespace) -> Outcome:
    from hf_clsp.core.manifest import CARD_NAME
    from hf_clsp.exporting.export_model import export_model

    facts = export_model(args.source, args.out, encoder=args.encoder, image_size=args.image_size)
    lines = [
        f"Wrote the model to {args.out}. It takes {_INPUTS[facts['takes']]}, and runs with {facts['runtime']}.",
        f"On {facts['checked_inputs']} made-up inputs, the largest difference from the trained model's probabilities "
        f"was {facts['largest_difference']:.4f}.",
        f"{args.out / CARD_NAME} has an example to run.",
    ]
    push = command_line("push", args.out, "YOUR_NAME/MODEL")
    return Outcome(facts | {"out": str(args.out)}, with_next_steps(lines, [push]))


def _export_data(args: Namespace) -> Outcome:
    from hf_clsp.exporting.export import check_files, export_rows
    from hf_clsp.sources.load import load

    files = [file for file in (args.out, args.rest) if file is not None]
    if source := next((file for file in files if is_same_path(file, args.source)), None):
        raise InputError(f"{source} is the source, which is never written to. Choose another name.")
    check_files(files, overwrite=args.overwrite)
    rows, *others = export_rows(load(args.source, args.config_name), files, args.split)
    facts = {"rows": rows, "out": str(args.out)}
    if not others:
        return Outcome(facts, f"Wrote {rows:,} rows to {args.out}.")
    return Outcome(
        facts | {"rest_rows": others[0], "rest": str(args.rest)},
        f"Wrote the {rows:,} accepted rows to {args.out}, and the other {others[0]:,} training rows to {args.rest}.",
    )
