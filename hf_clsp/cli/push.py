"""`hf-clsp push`."""

from argparse import ArgumentParser, Namespace

from hf_clsp.cli.options import add_push_options, path, push_options
from hf_clsp.cli.outcome import Outcome, command_line

HELP = "upload a dataset's or a model's folder to the Hub, in one commit"


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("folder", type=path, metavar="DIR", help="a folder that hf-clsp wrote")
    parser.add_argument(
        "repo", metavar="REPO", help="the repository, as owner/name; it is created if it does not exist"
    )
    add_push_options(parser)


def run(args: Namespace) -> Outcome:
    from hf_clsp.core.manifest import read_manifests
    from hf_clsp.hub.model_folder import read_record
    from hf_clsp.publishing.push import push

    commit = push(args.folder, args.repo, **push_options(args))
    repo, configs = commit.repo_url.repo_id, list(read_manifests(args.folder))
    lines = [f"Pushed {args.folder} to {commit.repo_url}"]
    if commit.repo_url.repo_type == "dataset":
        lines += ["Plain `datasets` reads it:", *(f'  load_dataset("{repo}", "{config}")' for config in configs)]
    elif (read_record(args.folder, "model") or {}).get("export"):
        lines += ["Its card shows how to use it."]
    else:
        lines += ["Use it:", f"  {command_line('predict', repo, 'INPUT')}"]
    return Outcome(
        {"repo": repo, "configs": configs, "commit": commit.oid, "commit_url": commit.commit_url}, "\n".join(lines)
    )
