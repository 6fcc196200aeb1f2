"""The stages that the commands share, driven by their parsed flags."""

from argparse import Namespace
from pathlib import Path

from datasets import DatasetDict

from hf_clsp.cli.outcome import Outcome, command_line
from hf_clsp.core.errors import InputError, require_seed
from hf_clsp.core.manifest import read_manifests
from hf_clsp.plumbing.cards import Card
from hf_clsp.publishing.folder import check_dataset_folder
from hf_clsp.publishing.push import check_push
from hf_clsp.simulation.spec import parse_simulation
from hf_clsp.sources.local import find_our_config
from hf_clsp.workflows.embed import embed
from hf_clsp.workflows.load import load_labels
from hf_clsp.workflows.publish import push, save
from hf_clsp.workflows.simulate import simulate
from hf_clsp.workflows.splits import with_standard_embeddings


def check_output(args: Namespace) -> None:
    """Refuse now what would otherwise fail, or lose data, after the slow work."""
    check_dataset_folder(args.out, args.config)
    source = Path(args.source).expanduser()
    read_config = find_our_config(source, args.source_config) if source.is_dir() else None
    if read_config and read_config[0].resolve() == (args.out / args.config).resolve():
        for flag in ("limit", "simulate", "candidates_column"):
            if getattr(args, flag) not in (None, "original_candidates"):
                raise InputError(
                    f"With --{flag.replace('_', '-')}, writing over the config that is being read would lose some of "
                    "it. Give the result another --config or --out."
                )
    if args.push_to_hub is not None:
        check_push(args.push_to_hub, token=None)
    elif args.private:
        raise InputError("--private is about a Hub repository, and needs --push-to-hub.")


def read_data(args: Namespace) -> DatasetDict:
    require_seed(args.seed)
    if args.simulate is not None:
        parse_simulation(args.simulate)
        if args.candidates_column is not None:
            raise InputError("--simulate and --candidates-column both give the candidate sets. Choose one.")
    splits = load_labels(args.source, args.source_config, args.limit, args.candidates_column, args.label_column)
    if getattr(args, "encoder", None) is None:
        splits = with_standard_embeddings(splits, args.embedding_column)
    data = DatasetDict(splits)
    return data if args.simulate is None else simulate(data, args.simulate, seed=args.seed)


def embed_data(data: DatasetDict, args: Namespace) -> DatasetDict:
    return embed(
        data,
        args.encoder,
        image_column=args.image_column,
        image_size=args.image_size,
        batch_size=args.encoder_batch_size,
    )


def write_data(data: DatasetDict, args: Namespace, summary: str, next_step: tuple[str, ...]) -> Outcome:
    """Write the folder and push it if asked. `next_step` is the command to suggest, less its source."""
    save(data, args.out, args.config)
    manifest = read_manifests(args.out)[args.config]
    facts = {"rows": len(data["train"])} | (manifest["metrics"] or {})
    facts |= {"out": str(args.out), "config": args.config}
    facts |= {key: manifest[key] for key in ("settings", "provenance")}

    is_default = Card.read(args.out / "README.md").default_config == args.config
    source = [args.out] if is_default else [args.out, "--source-config", args.config]
    lines = [summary, f"Wrote config {args.config!r} to {args.out}."]
    suggestions = [command_line(next_step[0], *source, *next_step[1:])]
    if args.push_to_hub is None:
        suggestions.append(command_line("push", args.out, "YOUR_NAME/DATASET"))
    else:
        try:
            commit = push(args.out, args.push_to_hub, private=args.private or None)
        except InputError as error:
            retry = command_line("push", args.out, args.push_to_hub, *["--private"] * args.private)
            raise InputError(f"{error} The result is safe in {args.out}; push it with `{retry}`.") from error
        facts["commit_url"] = commit.commit_url
        lines.append(f"Pushed it: {commit.commit_url}")
    return Outcome(facts, "\n".join([*lines, "Next:", *(f"  {line}" for line in suggestions)]))
