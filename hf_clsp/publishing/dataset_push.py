"""Push a dataset folder to the Hub in one commit, and keep the data that the repository already has readable."""

import tempfile
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from huggingface_hub import CommitInfo, CommitOperation, CommitOperationAdd, CommitOperationDelete

from hf_clsp.core.errors import InputError, listing
from hf_clsp.core.manifest import (
    CARD_NAME,
    DEFAULT_CONFIG,
    MANIFEST_NAME,
    NEXT_NAME,
    REPORT_NAME,
    SHARD_NAME,
    Manifest,
    read_manifests,
    shard_names,
    shard_paths,
)
from hf_clsp.dataset.internals import DataFilesDict, get_data_patterns
from hf_clsp.hub.cards import Card
from hf_clsp.publishing.card import config_using, foreign_configs, with_comparisons_of, with_configs, with_own_parts
from hf_clsp.publishing.commit import commit
from hf_clsp.publishing.folder import check_config_name, settle
from hf_clsp.runtime.messages import logger
from hf_clsp.runtime.staging import folder_lock

_TABLES = (".arrow", ".csv", ".json", ".jsonl", ".parquet", ".tar", ".tsv", ".zip")
_MEDIA = (".bmp", ".flac", ".jpeg", ".jpg", ".mp3", ".png", ".tif", ".tiff", ".wav", ".webp")


@dataclass(frozen=True)
class Config:
    folder: Path
    manifest: Manifest


def push_configs(
    configs: dict[str, Config], local_card: Card, repo_id: str, *, private: bool | None, token: str | None
) -> CommitInfo:
    manifests = {name: config.manifest for name, config in configs.items()}
    uploads = {f"{name}/{file}": config.folder / file for name, config in configs.items() for file in _files_of(config)}

    def changes(repo_name: str, card: Card, remote_files: list[str]) -> list[CommitOperation]:
        if gone := next((path for path in uploads.values() if not path.is_file()), None):
            raise InputError(f"{gone} has just been replaced, so nothing was pushed. Push again.")
        if replaced := foreign_configs(card, manifests):
            logger.warning(
                f"The repository's own config {listing(replaced)} is replaced. Its earlier commits still hold it."
            )
        card = with_other_data(card, remote_files, manifests, repo_name)
        card = with_configs(with_comparisons_of(with_own_parts(card, local_card), local_card), manifests, repo_name)
        reports = [f"{name}/{REPORT_NAME}" for name in manifests if f"{name}/{MANIFEST_NAME}" in remote_files]
        stale = [path for path in remote_files if path in reports or _is_shard_of(path, manifests, card)]
        return [
            *(CommitOperationAdd(name, path) for name, path in uploads.items()),
            CommitOperationAdd(CARD_NAME, card.to_bytes()),
            *(CommitOperationDelete(path) for path in stale if path not in uploads),
        ]

    message = f"Upload {listing(manifests, most=3)} with hf_clsp"
    return commit(repo_id, "dataset", changes, message, private=private, token=token)


def whole_configs(folder: Path) -> dict[str, Config]:
    """The folder's configs, with the default one first."""
    if any(folder.glob(f"*/{NEXT_NAME}")):
        with folder_lock(folder):
            settle(folder)
    default = Card.read(folder / CARD_NAME).default_config
    if not (manifests := read_manifests(folder)):
        raise InputError(
            f"{folder} is not a dataset folder that hf_clsp wrote: there is no CONFIG/{MANIFEST_NAME} in it. "
            "Give the folder that you passed to --out."
        )
    for name, manifest in manifests.items():
        check_config_name(name)
        shard_paths(folder / name, manifest)
    return {
        name: Config(folder / name, manifests[name]) for name in sorted(manifests, key=lambda name: name != default)
    }


def _files_of(config: Config) -> list[str]:
    """A report that the user deleted stays off the Hub."""
    has_report = bool(config.manifest.get("report")) and (config.folder / REPORT_NAME).is_file()
    return [*shard_names(config.manifest), MANIFEST_NAME, *[REPORT_NAME] * has_report]


def _is_shard_of(path: str, manifests: dict[str, Manifest], card: Card) -> bool:
    config_name, _, name = path.rpartition("/")
    return config_name in manifests and bool(SHARD_NAME.fullmatch(name)) and not config_using(path, card, config_name)


def with_other_data(card: Card, remote_files: list[str], pushed: Collection[str], repo_id: str) -> Card:
    """Spell out the config that `datasets` infers for a card without any, since listing ours would hide it."""
    data = [path for path in remote_files if _is_data(path) and path.rpartition("/")[0] not in pushed]
    parquet = [path for path in data if path.endswith(".parquet")]
    others = [path for path in data if not path.endswith(".parquet")]
    if card.configs:
        staying = Card({"configs": [entry for name, entry in card.configs.items() if name not in pushed]})
        _require_none([path for path in others if config_using(path, staying, "")], repo_id)
    elif data and DEFAULT_CONFIG in pushed:
        logger.warning(
            f"{listing(data, most=3)} stay in the repository, but `load_dataset` now reads the pushed config."
        )
    elif parquet:
        config = {"config_name": DEFAULT_CONFIG, "data_files": _inferred_splits(parquet)}
        return Card(card.header | {"configs": [config]}, card.text)
    else:
        _require_none(others, repo_id)
    return card


def _is_data(path: str) -> bool:
    """A picture at the top of a repository, or among its assets, illustrates its card."""
    parts = path.lower().split("/")
    may_be_media = len(parts) > 1 and parts[0] not in ("assets", "docs", "figures")
    is_hidden = any(not part or part.startswith((".", "__")) for part in parts)
    return not is_hidden and parts[-1].endswith(_TABLES + _MEDIA * may_be_media)


def _require_none(not_parquet: list[str], repo_id: str) -> None:
    if not_parquet:
        raise InputError(
            f"{repo_id!r} has data in another format ({listing(not_parquet, most=2)}), and `datasets` reads all "
            "configs of a repository as one format. Nothing was pushed. Push to a new repository."
        )


def _inferred_splits(paths: list[str]) -> list[dict[str, object]]:
    """`datasets` infers splits from names alone, so empty files with the same names are enough."""
    with tempfile.TemporaryDirectory() as mirror:
        for path in paths:
            Path(mirror, path).parent.mkdir(parents=True, exist_ok=True)
            Path(mirror, path).touch()
        splits = DataFilesDict.from_patterns(get_data_patterns(mirror), base_path=mirror)
        return [
            {"split": str(split), "path": [Path(path).relative_to(mirror).as_posix() for path in found]}
            for split, found in splits.items()
        ]
