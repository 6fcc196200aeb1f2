"""The stages that the commands share, driven by their parsed flags."""

from argparse import Namespace
from collections.abc import Callable
from functools import partial
from pathlib import Path

from datasets import DatasetDict

from hf_clsp.cli.outcome import Outcome, command_line, with_next_steps
from hf_clsp.core.columns import ORIGINAL_CANDIDATES
from hf_clsp.core.errors import InputError, flag_of
from hf_clsp.core.manifest import CARD_NAME, DEFAULT_CONFIG, read_manifests
from hf_clsp.core.presets import find_preset
from hf_clsp.plumbing.cards import Card
from hf_clsp.plumbing.progress import notify
from hf_clsp.plumbing.sharing import team
from hf_clsp.publishing.commit import check_push
from hf_clsp.publishing.folder import check_dataset_folder
from hf_clsp.sources.local import find_our_config
from hf_clsp.sources.locate import HUB_PREFIX
from hf_clsp.sources.options import SourceOptions
from hf_clsp.workflows.benchmark import note_preset, preset_encoder
from hf_clsp.workflows.embed import embed
from hf_clsp.workflows.load import load_splits
from hf_clsp.workflows.publish import push, save
from hf_clsp.workflows.simulate import check_simulation, simulate

# Flags with which the result lacks something that the source had.
_LOSSY_FLAGS: tuple[str, ...] = (
    *("limit", "simulate", "imbalance", "noise", "embeddings", "truth"),
    *("candidates_column", "votes", "vote_columns", "ruled_out_column", "top_k", "threshold"),
    *("scores_column", "skip_unknown_labels"),
)
_HARMLESS = {"noise": 0, "votes": False, "skip_unknown_labels": False, "candidates_column": ORIGINAL_CANDIDATES}
_EMBEDDING_FLAGS = ("encoder", "image_column", "text_column", "feature_columns")


def check_output(args: Namespace) -> None:
    """Refuse now what would otherwise fail, or lose data, after the slow work. Only the first process writes."""
    if team().rank:
        return
    check_dataset_folder(args.out, args.config)
    if flag := _flag_that_loses_source_data(args):
        raise InputError(
            f"With {flag_of(flag)}, writing over the config that is being read would lose some of it. "
            "Give the result another --config."
        )
    check_push_flags(args)


def _flag_that_loses_source_data(args: Namespace) -> str | None:
    """The output may be the very config that is read, in a folder or on the Hub."""
    source, flags = Path(args.source).expanduser(), _LOSSY_FLAGS
    if source.is_dir() and (ours := find_our_config(source, args.config_name)):
        folder, manifest = ours
        in_place = folder.resolve() == (args.out / args.config).resolve()
        # Embeddings that came with the data cannot be made again.
        if manifest["embedding_size"] and not {"encoder", "standardised"} & set(
            manifest["provenance"].get("embedding", ())
        ):
            flags += _EMBEDDING_FLAGS
    else:
        is_same_repo = args.source.removeprefix(HUB_PREFIX).lower() == (args.push_to_hub or "").lower()
        in_place = is_same_repo and not source.exists() and args.config == (args.config_name or DEFAULT_CONFIG)
    given = [flag for flag in flags if getattr(args, flag, None) not in (None, _HARMLESS.get(flag))]
    return given[0] if given and in_place else None


def check_push_flags(args: Namespace) -> None:
    if args.push_to_hub is not None:
        check_push(args.push_to_hub, token=None)
    elif args.private:
        raise InputError("--private is about a Hub repository, and needs --push-to-hub.")


def source_options(args: Namespace) -> SourceOptions:
    return SourceOptions.of(**vars(args))


def read_data(args: Namespace) -> DatasetDict:
    options, changes = source_options(args), {"seed": args.seed, "imbalance": args.imbalance, "noise": args.noise}
    check_simulation(args.simulate, **changes)
    if args.simulate is not None and options.ways_to_sets:
        raise InputError(f"--simulate and {options.ways_to_sets[0]} each give the candidate sets. Choose one.")
    has_encoder = getattr(args, "encoder", None) is not None
    if has_encoder and (args.embedding_column or args.embeddings):
        notify("--encoder comes first, so the ready-made embeddings are not used.")
    splits = load_splits(args.source, options, with_sets=args.simulate is None, with_embeddings=not has_encoder)
    data = DatasetDict(note_preset(splits, find_preset(args.preset)) if getattr(args, "preset", None) else splits)
    if args.simulate is None and args.imbalance is None and not args.noise:
        return data
    return simulate(data, args.simulate, group_column=args.group_column, **changes)


def embed_data(data: DatasetDict, args: Namespace) -> DatasetDict:
    wants_blip2 = getattr(args, "preset", None) and not (args.encoder or args.embeddings or args.embedding_column)
    return embed(
        data,
        preset_encoder(data) if wants_blip2 else args.encoder,
        image_column=args.image_column,
        text_column=args.text_column,
        feature_columns=args.feature_columns,
        image_size=args.image_size,
        batch_size=args.encoder_batch_size,
        precision=args.precision,
    )


def push_output(args: Namespace) -> str:
    """Push the folder that was just written, and return the commit's address."""
    try:
        return push(args.out, args.push_to_hub, private=args.private or None).commit_url
    except InputError as error:
        retry = command_line("push", args.out, args.push_to_hub, *["--private"] * args.private)
        raise InputError(f"{error} The result is safe in {args.out}; push it with `{retry}`.") from error


def write_data(
    data: DatasetDict,
    args: Namespace,
    summary: str,
    next_step: tuple[str, ...],
    write: Callable[[Path, str], object] | None = None,
) -> Outcome:
    """Write the folder and push it if asked. `next_step` is the command to suggest, less its source."""
    (write or partial(save, data))(args.out, args.config)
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
