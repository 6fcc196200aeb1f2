"""`hf-clsp audit`."""

from argparse import ArgumentParser, Namespace
from typing import Any

from hf_clsp.cli import answers
from hf_clsp.cli.help import put_first
from hf_clsp.cli.outcome import Outcome
from hf_clsp.pruning.settings import DEFAULT_BUDGET, require_budget

HELP = "draw random rows for a person to label, and read the answers back, to measure and bound the errors"


def add_arguments(parser: ArgumentParser) -> None:
    group = parser.add_argument_group("the audit")
    answers.add_sheet_options(group, "how many rows to draw (default: enough to keep the budget with five errors)")
    group.add_argument(
        "--max-error",
        type=float,
        metavar="A",
        help=f"the error budget that the audit is for (default: {DEFAULT_BUDGET})",
    )
    answers.add_reading_options(parser)
    parser.set_defaults(push_to_hub=None)
    put_first(parser, "--out", "--rows", "--read", "--max-error")


def run(args: Namespace) -> Outcome:
    budget = require_budget(DEFAULT_BUDGET if args.max_error is None else args.max_error)
    return _draw(args, budget) if args.read is None else _read(args, budget)


def _draw(args: Namespace, budget: float) -> Outcome:
    answers.check_drawing(args)
    from hf_clsp.answers.audit import draw_audit
    from hf_clsp.cli import stages
    from hf_clsp.dataset.label_tables import is_resolved

    data = stages.read_data(args)
    facts = draw_audit(data, args.out, max_error=budget, rows=args.rows, seed=args.seed, overwrite=args.overwrite)
    if is_resolved(data["train"]) and args.max_error is None:
        lines = ["An audit measures the accuracy of the resolved labels, and calibrates their confidence."]
    else:
        lines = _needs(facts)
    if facts["labelled_rows"]:
        lines.append(f"{facts['labelled_rows']:,} rows count as audited already.")
    if facts["uncovered_rows"]:
        lines.append(f"The earlier audit does not cover {facts['uncovered_rows']:,} new rows. This draw extends it.")
    return Outcome(facts, "\n".join([*lines, *_next_steps(facts, args)]))


def _needs(facts: dict[str, Any]) -> list[str]:
    lines = [
        f"An error budget of {100 * facts['max_error']:g}% needs at least {facts['rows_needed']} audited rows, with no "
        f"error among them. {facts['rows_recommended']} rows allow five errors, and let pruning go further."
    ]
    if facts["rows"] < facts["rows_needed"]:
        lines.append(f"There are only {facts['rows']:,} training rows, which is too few for this budget. Raise it.")
    elif 0 < facts["rows_drawn"] < facts["rows_needed"] - facts["labelled_rows"]:
        lines.append("This draw is too small for that budget.")
    return lines


def _next_steps(facts: dict[str, Any], args: Namespace) -> list[str]:
    if args.out is None:
        return ["To draw a sheet, add --out audit.html or --out audit.xlsx."]
    if not facts["files"]:
        return ["No more rows are needed, so no sheet was written. To draw one anyway, give --rows N."]
    drew = f"Drew {facts['rows_drawn']:,} of {facts['rows']:,} rows into {facts['files'][0]}."
    if filled := facts["rows_drawn"] - facts["rows_to_label"]:
        drew += f" {filled:,} of them are filled in already."
    budget = () if args.max_error is None else ("--max-error", args.max_error)
    note, out = "A row without an answer counts as an error.", answers.folder_for_answers(args, "audited")
    return [drew, *answers.how_to_answer(args, facts["files"], note, *budget, "--out", out)]


def _read(args: Namespace, budget: float) -> Outcome:
    before, splits = answers.read_with_sheet(args)
    from hf_clsp.dataset.label_tables import is_resolved
    from hf_clsp.pruning.scoring import audit_of

    audit = audit_of(splits["train"])
    shortfall = audit.shortfall(budget)
    lines = [f"The audit has {audit.rows:,} rows: {audit.labelled:,} labelled, and {audit.blank:,} left blank."]
    if is_resolved(splits["train"]) and args.max_error is None:
        lines = []
    else:
        lines += ["The blank rows count as errors."] * bool(audit.blank and not shortfall) + [shortfall or ""]
    next_step = ("prune", "--max-error", str(budget), "--out", "pruned")
    outcome = answers.write_with_answers(before, splits, args, " ".join(lines).strip(), next_step)
    counts = {"audited_rows": audit.rows, "blank_rows": audit.blank, "is_enough": shortfall is None}
    return Outcome(outcome.facts | counts, outcome.text)
