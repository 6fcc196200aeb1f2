"""`hf-clsp review`."""

from argparse import ArgumentParser, Namespace

from hf_clsp.cli import answers
from hf_clsp.cli.help import put_first
from hf_clsp.cli.outcome import Outcome
from hf_clsp.core.errors import InputError

HELP = "pick the doubtful rows for a person to label, and read the answers back"


def add_arguments(parser: ArgumentParser) -> None:
    answers.add_sheet_options(parser.add_argument_group("the review"), "how many rows to pick (default: 100)")
    answers.add_reading_options(parser)
    parser.set_defaults(push_to_hub=None)
    put_first(parser, "--out", "--rows", "--read")


def run(args: Namespace) -> Outcome:
    return _draw(args) if args.read is None else _read(args)


def _draw(args: Namespace) -> Outcome:
    if args.out is None:
        raise InputError("Give --out the sheet to write, such as review.html, or give --read a filled-in sheet.")
    answers.check_drawing(args)
    from hf_clsp.answers.review import DEFAULT_ROWS, draw_review
    from hf_clsp.cli import stages

    rows = args.rows or DEFAULT_ROWS
    facts = draw_review(stages.read_data(args), args.out, rows=rows, seed=args.seed, overwrite=args.overwrite)
    if not facts["files"]:
        return Outcome(facts, "Every row has an answer or belongs to the audit, so no sheet was written.")
    against = facts["overruled"] + facts["outside_sets"]
    lines = [
        f"Picked {facts['rows_drawn']:,} of {facts['rows']:,} rows into {args.out}, the most doubtful first.",
        *[f"In {against:,} of them, the suggested label goes against what the row came with."] * bool(against),
    ]
    out = answers.folder_for_answers(args, "reviewed")
    lines += answers.how_to_answer(args, facts["files"], "You may skip rows, and stop at any row.", "--out", out)
    return Outcome(facts, "\n".join(lines))


def _read(args: Namespace) -> Outcome:
    return answers.write_with_answers(*answers.read_with_sheet(args), args, "", ("resolve", "--out", "resolved"))
