"""What `audit`, `review` and `carry` share: their flags, and writing a folder with a person's answers."""

from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hf_clsp.cli.options import add_embeddings_options, add_set_options, add_source_options, path
from hf_clsp.cli.outcome import Outcome, command_line
from hf_clsp.core.errors import InputError
from hf_clsp.core.paths import is_same_path
from hf_clsp.core.wording import counted

if TYPE_CHECKING:
    from hf_clsp.answers.conflicts import OnConflict
    from hf_clsp.dataset.tables import Splits

_NOTHING_NEW = "Nothing new: no answer was added or changed."


def add_sheet_options(group: Any, rows_help: str) -> None:
    add = group.add_argument
    add(
        "--out",
        type=path,
        metavar="SHEET|DIR",
        help="the sheet to write: .html (a page to label in), .xlsx, .csv or .tsv. With --read, the folder to write",
    )
    add("--rows", type=int, metavar="N", help=rows_help)
    add("--overwrite", action="store_true", help="replace the sheet if it exists")
    add("--read", type=path, action="append", metavar="SHEET", help="read a filled-in sheet; repeat it for several")
    add("--config", metavar="NAME", help="with --read, the config to write (default: the one read, or default)")
    add_conflict_options(group)


def add_conflict_options(group: Any) -> None:
    add = group.add_argument
    add("--keep-answers", action="store_true", help="where answers for a row differ, take the earliest")
    add("--replace-answers", action="store_true", help="where answers for a row differ, take the latest")


def on_conflict(args: Namespace) -> "OnConflict":
    from hf_clsp.answers.conflicts import OnConflict

    return OnConflict(args.keep_answers, args.replace_answers, args.out.parent)


def add_reading_options(parser: ArgumentParser) -> None:
    add_source_options(parser)
    add_set_options(parser)
    add_embeddings_options(parser.add_argument_group("features"))
    parser.set_defaults(any_labels=True)


def check_drawing(args: Namespace) -> None:
    if args.config is not None:
        raise InputError(
            "--config names the config that --read writes. Name the one to draw from with --source-config."
        )
    if args.keep_answers or args.replace_answers:
        raise InputError("--keep-answers and --replace-answers are for reading a sheet. Give them with --read.")
    if args.out is not None and is_same_path(args.out, args.source):
        raise InputError(
            f"{args.out} is the source. Give --out a new file, such as {args.command}.html, or give --read."
        )
    from hf_clsp.answers.sheet_writing import check_sheet

    check_sheet(args.out, args.rows, overwrite=args.overwrite)


def how_to_answer(args: Namespace, files: list[str], note: str, *flags: object) -> list[str]:
    """`flags` end the command that reads the sheet back."""
    from hf_clsp.answers.labelling_page import answers_file
    from hf_clsp.answers.sheet_writing import is_page

    sheet, *pictures = map(Path, files)
    lines = [f"Their pictures are in {page}." for page in pictures]
    if is_page(sheet):
        sheet = answers_file(sheet)
        lines.append(f"Open it in a browser, label the rows, and press 'Save answers'. {note}")
        lines.append(f"The browser saves {sheet.name} in its downloads. Move that file beside the page. Then:")
    else:
        lines.append(f"Fill in its `label` column. {note} Then:")
    return [*lines, f"  {command_line(args.command, args.source, *_reading_flags(args), '--read', sheet, *flags)}"]


def _reading_flags(args: Namespace) -> Iterator[object]:
    """The flags that were given for reading the source, which reading the sheet needs again."""
    add_reading_options(parser := ArgumentParser(add_help=False))
    for action in parser._actions:
        if action.option_strings and (value := getattr(args, action.dest)) != action.default:
            words = (
                ",".join(f'"{name}"' if "," in name else name for name in value) if isinstance(value, list) else value
            )
            yield action.option_strings[0] if value is True else f"{action.option_strings[0]}={words}"


def folder_for_answers(args: Namespace, otherwise: str) -> object:
    """A folder of ours can take the answers itself, which keeps those of all rounds in one place."""
    return args.source if _our_config(args) and not list(_reading_flags(args)) else otherwise


def read_with_sheet(args: Namespace) -> tuple["Splits", "Splits"]:
    """The source without and with the answers of the sheets."""
    if args.out is None or args.rows is not None:
        raise InputError("With --read, give --out DIR, the folder to write with the answers, and leave out --rows.")
    from hf_clsp.answers.sheet_answers import sheet_paths, with_sheets

    choice, before = on_conflict(args), read_source(args)
    return before, with_sheets(before, sheet_paths(args.read), choice, is_audit=args.command == "audit")


def read_source(args: Namespace) -> "Splits":
    from hf_clsp.cli import stages
    from hf_clsp.core.manifest import DEFAULT_CONFIG
    from hf_clsp.sources.splits import splits_with_sets

    if args.config is None:
        args.config = _our_config(args) or DEFAULT_CONFIG
    stages.check_output(args)
    return splits_with_sets(stages.read_data(args))


def _our_config(args: Namespace) -> str | None:
    from hf_clsp.sources.locate import find_our_config

    source = path(args.source or ".")
    ours = find_our_config(source, args.config_name) if source.is_dir() else None
    return ours[0].resolve().name if ours else None


def write_with_answers(
    before: "Splits", splits: "Splits", args: Namespace, summary: str, next_step: tuple[str, ...]
) -> Outcome:
    """Resolved data is resolved again, and its summary then ends with its own next step."""
    from datasets import DatasetDict

    from hf_clsp.answers.carry import require_answers_kept
    from hf_clsp.api.stages import caches_of
    from hf_clsp.cli import stages
    from hf_clsp.core.columns import TRAIN
    from hf_clsp.dataset.answer_columns import Answers
    from hf_clsp.dataset.label_tables import is_resolved, read_resolved_labels
    from hf_clsp.resolving.resolve import resolve_again

    stored = require_answers_kept(splits[TRAIN], args.out, args.config, may_differ=stages.may_replace_answers(args))
    answers, earlier = Answers.of(splits[TRAIN]), Answers.of(before[TRAIN])
    is_new = (answers.labels != earlier.labels) & (answers.labels != (stored or earlier).labels)
    counts: dict[str, Any] = {"new_answers": int(is_new.sum()), "corrected_rows": None}
    news = f"Read {counted(counts['new_answers'], 'new answer')}."
    if is_resolved(before[TRAIN]):
        counts["corrected_rows"] = int((is_new & (answers.labels != read_resolved_labels(before[TRAIN]))).sum())
        news += f" {counts['corrected_rows']:,} of them correct a resolved label."
    has_news = not (answers.equals(earlier) or (stored and answers.equals(stored)))
    summary = f"{news if has_news else _NOTHING_NEW} {summary}".strip()

    if is_resolved(splits[TRAIN]):
        outcome = stages.write_resolved(resolve_again(splits, caches_of(args.source, args.out)), args, summary)
    else:
        outcome = stages.write_data(DatasetDict(splits), args, summary, next_step)
    counts |= {"checked_rows": int(answers.given.sum()), "uncovered_rows": int(answers.uncovered.sum())}
    return Outcome(outcome.facts | counts, outcome.text)
