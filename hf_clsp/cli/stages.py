"""Turn parsed flags into calls of the shared stages, and say what was written."""

from argparse import Namespace
from collections.abc import Callable
from dataclasses import asdict
from functools import partial
from pathlib import Path

from datasets import DatasetDict

from hf_clsp.answers.carry import require_answers_kept
from hf_clsp.api import stages
from hf_clsp.api.resolve import resolving_result, save_resolved
from hf_clsp.cli.options import path, push_options
from hf_clsp.cli.outcome import Outcome, command_line, with_next_steps
from hf_clsp.core.columns import ORIGINAL_CANDIDATES
from hf_clsp.core.errors import InputError, flag_of
from hf_clsp.core.manifest import CARD_NAME, read_manifests
from hf_clsp.core.paths import is_same_path
from hf_clsp.embedding.embed import embed
from hf_clsp.hub.cards import Card
from hf_clsp.publishing.commit import check_push
from hf_clsp.publishing.push import push
from hf_clsp.publishing.save import save_splits
from hf_clsp.resolving.resolve import Resolved
from hf_clsp.runtime.messages import logger
from hf_clsp.runtime.sharing import team
from hf_clsp.sources.locate import find_our_config
from hf_clsp.sources.options import SourceOptions

# Flags with which the result lacks something that the source had.
_LOSSY_FLAGS: tuple[str, ...] = (
    *("limit", "simulate", "imbalance", "noise", "embeddings", "truth"),
    *("candidates_column", "votes", "vote_columns", "ruled_out_column", "top_k", "threshold"),
    *("scores_column", "skip_unknown_labels"),
)
_HARMLESS = {"noise": 0, "votes": False, "skip_unknown_labels": False, "candidates_column": ORIGINAL_CANDIDATES}
_EMBEDDING_FLAGS = ("encoder", "image_column", "text_column", "feature_columns")


def check_output(args: Namespace) -> None:
    def given(flags: tuple[str, ...]) -> list[str]:
        return [flag for flag in flags if getattr(args, flag, None) not in (None, _HARMLESS.get(flag))]

    read, written = (args.source, source_options(args).config_name), (args.out, args.config, args.push_to_hub)
    stages.check_output(*read, *written, lossy=given(_LOSSY_FLAGS), new_features=given(_EMBEDDING_FLAGS))
    if not team().rank:
        check_push_flags(args)


def check_answers_kept(data: DatasetDict, args: Namespace) -> None:
    """Refuse, before the slow work, to write over a person's answers that `data` lacks."""
    if not team().rank:
        require_answers_kept(data["train"], args.out, args.config, may_differ=may_replace_answers(args))


def may_replace_answers(args: Namespace) -> bool:
    """Those of the config to write: if the user says so, or if they were read, and so have had their say."""
    read = [(args.source, getattr(args, "config_name", None)), (getattr(args, "answers", None), None)]
    configs = [find_our_config(path(place), name) for place, name in read if place and path(place).is_dir()]
    was_read = any(found and is_same_path(found[0], args.out / args.config) for found in configs)
    return was_read or getattr(args, "replace_answers", False)


def check_push_flags(args: Namespace) -> None:
    if args.push_to_hub is not None:
        check_push(args.push_to_hub, token=None)
    elif flags := _push_flags(args):
        raise InputError(f"{flags[0]} is about a Hub repository, and needs --push-to-hub.")


def _push_flags(args: Namespace) -> list[str]:
    flags = []
    for name, value in push_options(args).items():
        flags += [
            flag_of(f"no_{name}" if value is False else name),
            *([",".join(value)] if name == "keep_columns" else []),
        ]
    return flags


def source_options(args: Namespace) -> SourceOptions:
    return SourceOptions.of(**vars(args))


def read_data(args: Namespace) -> DatasetDict:
    """A command need not have every flag."""
    flags = vars(args)
    if (has_encoder := flags.get("encoder") is not None) and _names_embeddings(args):
        logger.info("--encoder was given, so the ready-made embeddings are not used.")
    given = {name: flags[name] for name in ("preset", "imbalance", "noise", "group_column", "seed") if name in flags}
    return stages.read_source(
        args.source, source_options(args), with_embeddings=not has_encoder, simulation=flags.get("simulate"), **given
    )


def embed_data(data: DatasetDict, args: Namespace) -> DatasetDict:
    """A preset's images get the paper's encoder, unless the user chose other features."""
    flags = vars(args)
    chosen = {name: flags.get(name) for name in (*_EMBEDDING_FLAGS, "image_size", "precision", "prompt")}
    if flags.get("preset") and not (chosen["encoder"] or _names_embeddings(args)):
        chosen["encoder"] = stages.preset_encoder(data)
    return embed(data, **chosen, batch_size=flags.get("encoder_batch_size"))


def _names_embeddings(args: Namespace) -> bool:
    return bool(getattr(args, "embeddings", None) or getattr(args, "embedding_column", None))


def push_output(args: Namespace) -> str:
    """Push the folder that was just written, and return the commit's address."""
    try:
        return push(args.out, args.push_to_hub, **push_options(args)).commit_url
    except InputError as error:
        retry = command_line("push", args.out, args.push_to_hub, *_push_flags(args))
        raise InputError(f"{error} The result is safe in {args.out}; push it with `{retry}`.") from error


def write_data(
    data: DatasetDict,
    args: Namespace,
    summary: str,
    next_step: tuple[str, ...],
    write: Callable[[Path, str], object] | None = None,
) -> Outcome:
    """Write data that is in the dataset format, and push it if asked.

    `next_step` is the command to suggest, without its source.
    """
    if write is None:
        caches = stages.caches_of(args.source, args.out)
        save_splits(dict(data), args.out, args.config, caches=caches, replace_answers=may_replace_answers(args))
    else:
        write(args.out, args.config)
    manifest = read_manifests(args.out)[args.config]
    facts = {"rows": len(data["train"])} | (manifest["metrics"] or {})
    facts |= {"out": str(args.out), "config": args.config, "world_size": team().size}
    facts |= {key: manifest[key] for key in ("settings", "provenance")}

    is_default = Card.read(args.out / CARD_NAME).default_config == args.config
    source = [args.out] if is_default else [args.out, "--source-config", args.config]
    lines = [summary, f"Wrote config {args.config!r} to {args.out}."]
    if "report" in manifest:
        facts["report"] = str(args.out / args.config / manifest["report"])
        lines.append(f"Report: {facts['report']}")
    suggestions = [command_line(next_step[0], *source, *next_step[1:])]
    if args.push_to_hub is None:
        suggestions.append(command_line("push", args.out, "YOUR_NAME/DATASET"))
    else:
        facts["commit_url"] = push_output(args)
        lines.append(f"Pushed it: {facts['commit_url']}")
    return Outcome(facts, with_next_steps(lines, suggestions))


def write_resolved(resolved: Resolved, args: Namespace, before: str = "") -> Outcome:
    """Write the folder. `before` is a line that comes before the summary."""
    result = resolving_result(resolved, DatasetDict(resolved.splits))
    caches = stages.caches_of(args.source, args.out)
    save = partial(save_resolved, result, caches=caches, replace_answers=may_replace_answers(args))
    summary = f"{before}\n{result}".lstrip()
    is_first_guess = result.metrics["unvoted"] == result.metrics["rows"] and not before
    needs_review = is_first_guess or result.doubtful.get("train")
    next_step = ("review", "--out", "review.html") if needs_review else ("train", "--out", "model")
    outcome = write_data(result.dataset, args, summary, next_step, save)
    # The sets' metrics would speak of a pruning that this command did not do.
    kept = ("out", "config", "report", "commit_url", "provenance", "world_size")
    facts = result.metrics | {"voters": [asdict(voter) for voter in result.voters]}
    facts |= {"doubtful": result.doubtful} if result.doubtful else {}
    return Outcome(facts | {key: outcome.facts[key] for key in kept if key in outcome.facts}, outcome.text)
