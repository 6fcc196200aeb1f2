"""Datasets on the Hugging Face Hub."""

import re
from pathlib import Path
from typing import Any

import datasets
from datasets.exceptions import DatasetsError
from huggingface_hub import HfApi, constants
from huggingface_hub.errors import EntryNotFoundError

from hf_clsp.core.errors import InputError, cause
from hf_clsp.core.manifest import CARD_NAME, MANIFEST_NAME, read_manifest
from hf_clsp.core.provenance import Provenance
from hf_clsp.plumbing.cards import Card
from hf_clsp.plumbing.datasets_internals import without_download_counts
from hf_clsp.plumbing.hub import hub_errors
from hf_clsp.plumbing.retries import with_retries
from hf_clsp.sources.source import Source, licence_in


def read_hub(repo_id: str, config_name: str | None) -> Source:
    """One commit of a Hub dataset, with its licence and, if hf_clsp published it, its provenance."""
    action = f"read {repo_id!r}, which is no local path, as a Hub dataset"
    with hub_errors(action, when_offline="Check the connection, or set HF_HUB_OFFLINE=1 to use a cached copy."):
        info = None if constants.is_offline_mode() else with_retries(lambda: HfApi().dataset_info(repo_id))
        revision = info.sha if info else None
        try:
            with without_download_counts():
                splits = dict(with_retries(lambda: datasets.load_dataset(repo_id, config_name, revision=revision)))
        except (DatasetsError, FileNotFoundError, RuntimeError, ValueError) as error:
            reason = " ".join(str(error).splitlines()[:2]) if error.__cause__ is None else cause(error.__cause__)
            way_out = " --source-config names a config." if "config" in reason.lower() else ""
            raise InputError(f"Cannot {action}: {reason.rstrip('.')}.{way_out}") from error
        config_name = next(iter(splits.values())).info.config_name
        published = _published_provenance(repo_id, config_name, revision)

    header = info.card_data.to_dict() if info and info.card_data else {}
    return Source(splits, {"source": _facts(repo_id, config_name, revision, header)} | published)


def trace_source(dataset: datasets.Dataset) -> dict[str, Any]:
    """Where the user's own `load_dataset` got this dataset, as far as the local caches tell.

    Its `info` does not name the repository, but its files lie in a folder named after the commit.
    """
    folders = {Path(file["filename"]).parent.name for file in dataset.cache_files}
    if len(folders) == 1 and re.fullmatch(r"[0-9a-f]{40}", revision := folders.pop()):
        snapshots = list(Path(constants.HF_HUB_CACHE).glob(f"datasets--*/snapshots/{revision}"))
        if len(snapshots) == 1:
            repo_id = snapshots[0].parents[1].name.removeprefix("datasets--").replace("--", "/")
            return _facts(repo_id, dataset.info.config_name, revision, Card.read(snapshots[0] / CARD_NAME).header)
    return {"license": dataset.info.license} if dataset.info.license else {}


def _facts(repo_id: str, config_name: str | None, revision: str | None, header: dict[str, Any]) -> dict[str, Any]:
    return {"name": repo_id, "on_hub": True, "config": config_name, "revision": revision, "license": licence_in(header)}


def _published_provenance(repo_id: str, config_name: str | None, revision: str | None) -> Provenance:
    try:
        path = HfApi().hf_hub_download(
            repo_id, f"{config_name}/{MANIFEST_NAME}", repo_type="dataset", revision=revision
        )
    except EntryNotFoundError:
        return {}
    manifest = read_manifest(Path(path))
    return manifest["provenance"] if manifest else {}
