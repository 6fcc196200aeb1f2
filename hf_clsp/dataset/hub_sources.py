"""What the provenance says of a dataset that came from the Hub."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from datasets import Dataset
from huggingface_hub import constants

from hf_clsp.core.manifest import CARD_NAME
from hf_clsp.hub.cards import Card


def hub_facts(repo_id: str, config_name: str | None, revision: str | None, header: dict[str, Any]) -> dict[str, Any]:
    return {"name": repo_id, "on_hub": True, "config": config_name, "revision": revision, "license": licence_in(header)}


def licence_in(header: Mapping[str, Any]) -> str | None:
    """The licence that a card's header states."""
    stated = header.get("license")
    return ", ".join(map(str, stated)) if isinstance(stated, list) else stated and str(stated)


def trace_source(dataset: Dataset) -> dict[str, Any]:
    """Where the user's own `load_dataset` got this dataset, as far as the local caches tell.

    Its `info` does not name the repository, but its files lie in a folder named after the commit.
    """
    folders = {Path(file["filename"]).parent.name for file in dataset.cache_files}
    if len(folders) == 1 and re.fullmatch(r"[0-9a-f]{40}", revision := folders.pop()):
        snapshots = list(Path(constants.HF_HUB_CACHE).glob(f"datasets--*/snapshots/{revision}"))
        if len(snapshots) == 1:
            repo_id = snapshots[0].parents[1].name.removeprefix("datasets--").replace("--", "/")
            return hub_facts(repo_id, dataset.info.config_name, revision, Card.read(snapshots[0] / CARD_NAME).header)
    return {"license": dataset.info.license} if dataset.info.license else {}
