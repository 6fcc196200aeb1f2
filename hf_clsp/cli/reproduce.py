"""`hf-clsp reproduce`."""

from argparse import ArgumentParser, ArgumentTypeError, Namespace
from dataclasses import asdict
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING

from hf_clsp.cli.help import put_first
from hf_clsp.cli.options import names, path
from hf_clsp.cli.outcome import Outcome
from hf_clsp.core.errors import flag_of
from hf_clsp.core.presets import BENCHMARKS
from hf_clsp.experiments.paper_tables import ENCODER_TABLE, PRUNING_TABLE, TABLES
from hf_clsp.runtime.processes import is_first_process

if TYPE_CHECKING:
    from hf_clsp.experiments.reproduce import Figure

HELP = "measure one table of the CLSP paper, and print the paper's figures beside ours"

_TRIAL_SETTINGS = ("encoder", "image_size", "limit", "model", "epochs")
_HEADINGS = {
    "mean_candidates_before": "Size before",
    "mean_candidates_after": "Size after",
    "alpha": "α in %",
    "beta": "β",
    "f_half": "F0.5",
}


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    numbers = ", ".join(map(str, TABLES))
    add("table", type=int, choices=TABLES, metavar="TABLE", help=f"one of {numbers}; Table 5 is `hf-clsp presets`")
    add(
        "--out", type=path, required=True, metavar="DIR", help="keeps the data and the runs, so a stopped run continues"
    )
    add("--source", type=_source, action="append", default=[], metavar="NAME=PATH", help="a benchmark's local copy")
    add("--only", type=names, default=[], metavar="A,B", help="build and measure only these presets or benchmarks")
    add("--methods", type=names, metavar="A,B", help="the training methods (default: those of the table)")
    add("--encoders", type=names, metavar="A,B", help="the encoders to compare in Table 6")
    add("--seeds", type=int, default=1, metavar="N", help="average each training over N seeds (default: 1)")
    add = parser.add_argument_group("for a smaller trial").add_argument
    add("--encoder", metavar="ID", help="the encoder to prune with (default: BLIP-2)")
    add("--image-size", type=int, metavar="PIXELS", help="the size at which images are embedded")
    add("--limit", type=int, metavar="N", help="take the first N rows of each split")
    add("--model", metavar="NAME", help="the model to train (default: the recipe's)")
    add("--epochs", type=int, metavar="N", help="the number of epochs (default: the recipe's)")
    put_first(parser, "--out", "--only", "--source")


def run(args: Namespace) -> Outcome:
    from hf_clsp.experiments.reproduce import Request, reproduce

    trial = {name: getattr(args, name) for name in _TRIAL_SETTINGS if getattr(args, name) is not None}
    part = {name: getattr(args, name) for name in ("only", "methods", "encoders", "seeds")}
    figures = reproduce(Request(args.table, args.out, dict(args.source), **part, **trial))
    lines = [
        f"Table {args.table}: {TABLES[args.table].title}.",
        "",
        *_markdown(args.table, figures),
        "",
        "The paper's figures are quoted from it, and were not measured here. It uses the full datasets.",
    ]
    if args.table != ENCODER_TABLE:
        encoders = dict.fromkeys(figure.encoder or "the source's own embeddings" for figure in figures)
        lines.append(f"The paper prunes with BLIP-2. This run pruned with {', '.join(encoders)}.")
    if trial:
        flags = " ".join(f"{flag_of(name)} {value}" for name, value in trial.items())
        lines.append(f"This run is a trial ({flags}), so do not expect the paper's figures.")
    rows = [asdict(figure) | {"paper": figure.paper and float(figure.paper)} for figure in figures]
    facts = {"table": args.table, "figures": rows, "trial": trial, "out": str(args.out)}
    return Outcome(facts, "\n".join(lines), is_first_process())


def _source(text: str) -> tuple[str, Path]:
    name, _, place = text.partition("=")
    if name.lower() not in BENCHMARKS or not place:
        raise ArgumentTypeError(f"write NAME=PATH, where NAME is one of {', '.join(BENCHMARKS)}")
    return name.lower(), path(place).resolve()


def _markdown(table: int, figures: list["Figure"]) -> list[str]:
    """A row for each setting and method, with two columns for each measure."""
    heading = ["Setting", "Rows", *{PRUNING_TABLE: [], ENCODER_TABLE: ["Encoder"]}.get(table, ["Method"])]
    for measure in dict.fromkeys(figure.measure for figure in figures):
        title = _HEADINGS.get(measure) or measure.replace("_accuracy_", ", ").capitalize()
        heading += [f"{title}: ours", "The paper's"]
    rows = [heading]
    for (setting, count, column), row in groupby(figures, lambda each: (each.setting, each.rows, each.column)):
        rows.append([setting, f"{count:,}", *[column] * (table != PRUNING_TABLE)])
        for figure in row:
            digits = 3 if figure.measure == "beta" else 2
            rows[-1] += ["-" if figure.ours is None else f"{figure.ours:.{digits}f}", figure.paper or "-"]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    rows.insert(1, ["-" * width for width in widths])
    return [f"| {' | '.join(map(str.ljust, row, widths))} |" for row in rows]
