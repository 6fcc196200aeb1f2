"""Push a dataset folder to the Hub in one commit."""

from dataclasses import dataclass
from pathlib import Path

from huggingface_hub import CommitInfo, CommitOperation, CommitOperationAdd, CommitOperationDelete

from hf_clsp.core.errors import InputError, listing
from hf_clsp.core.manifest import (
    CARD_NAME,
    MANIFEST_NAME,
    NEXT_NAME,
    REPORT_NAME,
    SHARD_NAME,
    Manifest,
    read_manifests,
    shard_names,
    shard_paths,
)
from hf_clsp.hub.cards import Card
from hf_clsp.publishing.card import config_using, foreign_configs, with_comparisons_of, with_configs, with_own_parts
from hf_clsp.publishing.commit import commit
from hf_clsp.publishing.folder import check_config_name, settle
from hf_clsp.publishing.other_data import with_other_data
from hf_clsp.runtime.messages import logger
from hf_clsp.runtime.staging import folder_lock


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
