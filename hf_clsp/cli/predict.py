"""`hf-clsp predict`."""

from argparse import ArgumentParser, Namespace
from typing import Any

from hf_clsp.cli.help import put_first
from hf_clsp.cli.options import add_encoder_options, add_table_options, path
from hf_clsp.cli.outcome import Outcome
from hf_clsp.core.columns import FILE_NAME, TEXT_NAMES, first_column
from hf_clsp.core.errors import InputError, listing
from hf_clsp.core.paths import is_same_path

HELP = "classify pictures, texts or a table's rows with a trained model"

_MOST_ROWS_SHOWN = 50


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("model", metavar="MODEL", help="a folder that train wrote, or its Hub id")
    add("inputs", metavar="INPUT", nargs="*", help="pictures, a folder, texts, a .txt with one a line, or any SOURCE")
    add("--text", action="append", metavar="TEXT", help="a text, even if it looks like a path; may be repeated")
    add("--top-k", type=int, default=1, metavar="K", help="also give the best K labels")
    add("--out", type=path, metavar="FILE", help="write every row to a .csv, .tsv, .xlsx or .jsonl")
    add("--overwrite", action="store_true", help="replace FILE if it exists")
    group = parser.add_argument_group("reading a source")
    add = group.add_argument
    add("--source-config", dest="config_name", metavar="NAME", help="the config, subfolder or sheet to read")
    add("--split", metavar="NAME", help="one split (default: all)")
    add("--limit", type=int, metavar="N", help="take the first N rows of each split")
    add("--column", metavar="C", help="the images or texts (default: found)")
    add_table_options(group)
    add_encoder_options(parser.add_argument_group("where the model's record cannot say how to embed"))
    put_first(parser, "--text", "--top-k", "--out")


def run(args: Namespace) -> Outcome:
    if bool(args.inputs) == bool(args.text):
        raise InputError("Give either INPUT or --text. See `hf-clsp predict --help`.")
    if args.out and any(is_same_path(args.out, each) for each in args.inputs):
        raise InputError(f"{args.out} is the input, which is never written to. Choose another name.")

    from hf_clsp.cli.stages import source_options
    from hf_clsp.exporting.export import check_export, write_table
    from hf_clsp.exporting.rows import one_table, plain_rows, readable_columns
    from hf_clsp.sources.align import align_columns
    from hf_clsp.sources.unlabelled import texts
    from hf_clsp.training.predict import Predictor

    if args.out:
        check_export(args.out, overwrite=args.overwrite, with_matlab=False)
    options = source_options(Namespace(**vars(args) | {"top_k": None}))
    chosen = {name: getattr(args, name) for name in ("top_k", "column", "encoder", "image_size")}
    predictor = Predictor(args.model, **chosen)
    splits = {"input": texts(args.text)} if args.text else predictor.read(args.inputs, options)
    if args.split not in (None, *splits):
        raise InputError(f"There is no split {args.split!r}. Give --split one of {listing(splits)}.")
    splits = {
        split: rows.select(range(min(args.limit or len(rows), len(rows))))
        for split, rows in splits.items()
        if args.split in (None, split)
    }
    table = one_table(align_columns(predictor.predict(splits)))
    if args.out:
        write_table(table, args.out)
        return Outcome({"rows": len(table), "out": str(args.out)}, f"Wrote {len(table):,} predictions to {args.out}.")

    columns = readable_columns(table)
    shown = table if args.json else table.select(range(min(len(table), _MOST_ROWS_SHOWN)))
    rows = [dict(zip(columns, values, strict=True)) for values in plain_rows(shown, columns)]
    lines = [_describe(number, row, args.column) for number, row in enumerate(rows)]
    rest = [f"… and {len(table) - len(rows):,} more. --out FILE.csv writes them all."] * (len(table) > len(rows))
    return Outcome({"rows": len(table), "predictions": rows}, "\n".join(lines + rest))


def _describe(number: int, row: dict[str, Any], column: str | None) -> str:
    named = row.get(first_column([column or FILE_NAME, *TEXT_NAMES], row) or "")
    title = " ".join(named.split()) if isinstance(named, str) else f"row {number}"
    labels, chances = row.get("top_labels", [row["prediction"]]), row.get("top_confidences", [row["confidence"]])
    return f"{title}: " + ", ".join(f"{label} {chance:.1%}" for label, chance in zip(labels, chances, strict=True))
