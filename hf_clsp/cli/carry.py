"""`hf-clsp carry`."""

from argparse import ArgumentParser, Namespace

from hf_clsp.cli import answers
from hf_clsp.cli.help import put_first
from hf_clsp.cli.options import add_output_options
from hf_clsp.cli.outcome import Outcome

HELP = "carry the answers of audits and reviews over to data with new rows or new votes"


def add_arguments(parser: ArgumentParser) -> None:
    group = parser.add_argument_group("the answers")
    group.add_argument("--answers", required=True, metavar="OLD", help="the folder or Hub id that holds the answers")
    group.add_argument(
        "--trust-ids", action="store_true", help="find rows by their id, even if their content or votes differ"
    )
    answers.add_conflict_options(group)
    add_output_options(parser)
    answers.add_reading_options(parser)
    put_first(parser, "--answers", "--out")


def run(args: Namespace) -> Outcome:
    from hf_clsp.answers.carry import with_carried_answers
    from hf_clsp.dataset.answer_columns import Answers

    before = answers.read_source(args)
    splits = with_carried_answers(before, args.answers, answers.on_conflict(args), trust_ids=args.trust_ids)
    given = Answers.of(splits["train"]).given
    summary = f"{int(given.sum()):,} of {len(given):,} rows have an answer."
    return answers.write_with_answers(before, splits, args, summary, ("resolve", "--out", "resolved"))
