"""Push a dataset folder to the Hub in one commit."""

import tempfile
from pathlib import Path, PurePosixPath

from datasets.data_files import DataFilesDict, get_data_patterns
from huggingface_hub import CommitInfo, CommitOperationAdd, CommitOperationDelete, HfApi, get_token
from huggingface_hub.errors import HFValidationError
from huggingface_hub.utils import validate_repo_id

from hf_clsp.core.errors import InputError, cause, listing
from hf_clsp.core.manifest import (
    CARD_NAME,
    DEFAULT_CONFIG,
    FILE_NAME,
    SHARD_NAME,
    Manifest,
    read_manifests,
    shard_names,
    shard_paths,
)
from hf_clsp.plumbing.cards import Card
from hf_clsp.plumbing.hub import LOG_IN, hub_errors
from hf_clsp.plumbing.progress import notify
from hf_clsp.publishing.card import config_using, foreign_configs, with_configs, with_own_parts
from hf_clsp.publishing.folder import check_config_name

_TABLES = (".arrow", ".csv", ".json", ".jsonl", ".parquet", ".tar", ".tsv", ".zip")
_MEDIA = (".bmp", ".flac", ".jpeg", ".jpg", ".mp3", ".png", ".tif", ".tiff", ".txt", ".wav", ".webp")


def check_push(repo_id: str, token: str | None) -> None:
    """Refuse a push that cannot work, without changing anything on the Hub."""
    try:
        validate_repo_id(repo_id)
    except HFValidationError as error:
        raise InputError(f"{repo_id!r} cannot name a Hub repository. Write owner/name: {cause(error)}.") from error
    if not (token or get_token()):
        raise InputError(f"Pushing to {repo_id!r} needs a Hugging Face token, and there is none. {LOG_IN}.")
    with hub_errors(f"push to {repo_id!r}"):
        HfApi(token=token).repo_exists(repo_id, repo_type="dataset")


def push_folder(folder: Path, repo_id: str, *, private: bool | None, token: str | None) -> CommitInfo:
    local_card = Card.read(folder / CARD_NAME)
    manifests = _whole_configs(folder, local_card.default_config)
    check_push(repo_id, token)
    api = HfApi(token=token)
    with hub_errors(f"push to {repo_id!r}"):
        repo_id = api.create_repo(repo_id, repo_type="dataset", private=private, exist_ok=True).repo_id
        repo = api.dataset_info(repo_id)
        if private and repo.private is False:
            raise InputError(
                f"{repo_id!r} already exists and is public, so nothing was pushed. Make it private in its settings, "
                "or push to a new repository."
            )
        remote_files = [sibling.rfilename for sibling in repo.siblings or []]
        card = Card()
        if CARD_NAME in remote_files:
            downloaded = api.hf_hub_download(repo_id, CARD_NAME, repo_type="dataset", revision=repo.sha)
            card = Card.read(Path(downloaded), called=f"the {CARD_NAME} of {repo_id!r}")
        if replaced := foreign_configs(card, manifests):
            notify(f"The repository's own config {listing(replaced)} is replaced. Its earlier commits still hold it.")
        card = _with_implicit_config(card, remote_files, manifests)
        card = with_configs(with_own_parts(card, local_card), manifests, repo_id)

        uploads = [f"{name}/{file}" for name, entry in manifests.items() for file in [*shard_names(entry), FILE_NAME]]
        stale = [path for path in remote_files if path not in uploads and _is_shard_of(path, manifests, card)]
        return api.create_commit(
            repo_id,
            [
                *(CommitOperationAdd(path, folder / path) for path in uploads),
                CommitOperationAdd(CARD_NAME, card.to_bytes()),
                *map(CommitOperationDelete, stale),
            ],
            commit_message=f"Upload {listing(manifests, most=3)} with hf_clsp",
            repo_type="dataset",
            # The card was merged from this commit, so a later one must not be overwritten.
            parent_commit=repo.sha,
        )


def _whole_configs(folder: Path, default: str | None) -> dict[str, Manifest]:
    """The folder's configs, with the default one first."""
    if not (manifests := read_manifests(folder)):
        raise InputError(
            f"{folder} is not a dataset folder that hf_clsp wrote: there is no CONFIG/{FILE_NAME} in it. "
            "Give the folder that you passed to --out."
        )
    for name, manifest in manifests.items():
        check_config_name(name)
        shard_paths(folder / name, manifest)
    return dict(sorted(manifests.items(), key=lambda item: item[0] != default))


def _is_shard_of(path: str, manifests: dict[str, Manifest], card: Card) -> bool:
    config_name, _, name = path.rpartition("/")
    return config_name in manifests and bool(SHARD_NAME.fullmatch(name)) and not config_using(path, card, config_name)


def _with_implicit_config(card: Card, remote_files: list[str], manifests: dict[str, Manifest]) -> Card:
    """Spell out the config that `datasets` infers for a card without any, since listing ours would hide it."""
    # A picture at the top of a repository illustrates its card.
    data = [path for path in remote_files if path.lower().endswith(_TABLES + (_MEDIA if "/" in path else ()))]
    data = [path for path in data if _is_visible(path) and path.rpartition("/")[0] not in manifests]
    if card.configs or not data:
        return card
    if DEFAULT_CONFIG in manifests:
        notify(f"{listing(data, most=3)} stay in the repository, but `load_dataset` now reads the pushed config.")
        return card
    # `datasets` infers splits from names alone, so empty files with the same names are enough.
    with tempfile.TemporaryDirectory() as mirror:
        for path in data:
            Path(mirror, path).parent.mkdir(parents=True, exist_ok=True)
            Path(mirror, path).touch()
        splits = DataFilesDict.from_patterns(get_data_patterns(mirror), base_path=mirror)
        files = [
            {"split": str(split), "path": _as_patterns([Path(path).relative_to(mirror) for path in paths])}
            for split, paths in splits.items()
        ]
    return Card(card.header | {"configs": [{"config_name": DEFAULT_CONFIG, "data_files": files}]}, card.text)


def _as_patterns(paths: list[Path]) -> list[str]:
    """Tables by name, and pictures by folder, since those can be many."""
    return list(
        dict.fromkeys(
            (path if path.suffix.lower() in _TABLES else path.with_name("*" + path.suffix)).as_posix() for path in paths
        )
    )


def _is_visible(path: str) -> bool:
    return not any(part.startswith((".", "__", "/")) for part in PurePosixPath(path).parts)
