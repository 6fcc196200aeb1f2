"""`hf-clsp vote`."""

from argparse import ArgumentParser, Namespace
from dataclasses import fields
from typing import Any

from hf_clsp.cli.help import put_first
from hf_clsp.cli.options import add_output_options, add_set_options, add_source_options, path
from hf_clsp.cli.outcome import Outcome
from hf_clsp.core.errors import InputError, listing
from hf_clsp.core.provenance import voting_models
from hf_clsp.core.wording import counted

HELP = "ask a model for each row's class, and add its votes"


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("the model").add_argument
    add(
        "--model",
        required=True,
        metavar="NAME",
        help="a Hub id or folder of a zero-shot model, a classifier or a chat model; or its name at --endpoint",
    )
    add("--endpoint", metavar="URL", help="a server with OpenAI's chat protocol; the key comes from OPENAI_API_KEY")
    add("--class-descriptions", type=path, metavar="FILE", help="a table of `class` and `description`")
    add("--prompt", type=path, metavar="FILE", help="your own, with {classes} and {text}; for zero-shot, with {class}")
    add("--text-column", metavar="C", help="the texts to ask about (default: found)")
    add("--image-column", metavar="C", help="the pictures to ask about (default: found)")
    add("--concurrency", type=int, default=8, metavar="N", help="requests to the server at a time (default: 8)")
    add("--max-tokens", type=int, metavar="N", help="the most that the server may write for a row (default: its own)")
    add_output_options(parser)
    add_source_options(parser)
    add_set_options(parser)
    put_first(parser, "--model", "--endpoint", "--classes", "--out")
    parser.set_defaults(any_labels=True)


def run(args: Namespace) -> Outcome:
    from datasets import DatasetDict

    from hf_clsp.cli import stages
    from hf_clsp.dataset.provenance import provenance_of
    from hf_clsp.voting.vote import VotingSettings, vote_on_splits

    settings = VotingSettings(**{each.name: getattr(args, each.name) for each in fields(VotingSettings)})
    # Here it is about the new model's scores, and does not say that the source holds any.
    args.top_k = None
    stages.check_output(args)
    data = stages.read_data(args)
    stages.check_answers_kept(data, args)
    _require_voters_kept(provenance_of(data), args)
    splits, facts = vote_on_splits(dict(data), settings)
    summary = f"{facts['voter']} voted on {facts['votes']:,} of {counted(len(data['train']), 'row')}."
    summary += f" It was asked {counted(facts['asked'], 'time')}"
    if facts["prompt_tokens"]:
        summary += f", which took {facts['prompt_tokens']:,} tokens in and {facts['completion_tokens']:,} out"
    outcome = stages.write_data(DatasetDict(splits), args, f"{summary}.", ("resolve", "--out", "resolved"))
    return Outcome(outcome.facts | facts, outcome.text)


def _require_voters_kept(provenance: Any, args: Namespace) -> None:
    """A second model that is given the first one's source and --out would put its votes in their place."""
    from hf_clsp.core.manifest import read_manifests

    if (written := read_manifests(args.out).get(args.config)) is None:
        return
    kept = {*(each["model"] for each in voting_models(provenance)), args.model, path(args.model).resolve().name}
    if lost := [each["voter"] for each in voting_models(written["provenance"]) if each["model"] not in kept]:
        raise InputError(
            f"{args.out} holds the votes of {listing(lost)}, which the source lacks. To add this model to them, give "
            f"{args.out} as the source. Or write to another folder."
        )
