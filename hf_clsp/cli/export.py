"""`hf-clsp export`."""

from argparse import ArgumentParser, Namespace

from hf_clsp.cli.options import path
from hf_clsp.cli.outcome import Outcome
from hf_clsp.core.errors import InputError
from hf_clsp.core.paths import is_same_path

HELP = "write a dataset as a CSV, Excel, JSON Lines or .mat file, with class names"


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("source", metavar="SOURCE", help="a folder that hf-clsp wrote, or its Hub id")
    add("--out", type=path, required=True, metavar="FILE", help="a .csv, .tsv, .xlsx, .jsonl or .mat")
    add("--source-config", "--config", dest="config_name", metavar="NAME", help="the config to read")
    add("--split", metavar="NAME", help="one split (default: all in a table, train in a .mat file)")
    add(
        "--rest",
        type=path,
        metavar="FILE",
        help="write the rows that `resolve --min-accuracy` accepted to --out, and the other training rows to FILE",
    )
    add("--overwrite", action="store_true", help="replace a file that exists")


def run(args: Namespace) -> Outcome:
    from hf_clsp.workflows.export import check_files, export_rows
    from hf_clsp.workflows.load import load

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
