"""Datasets on the Hugging Face Hub."""

from pathlib import Path

import datasets
from datasets.exceptions import DatasetsError
from huggingface_hub import HfApi, constants
from huggingface_hub.errors import EntryNotFoundError

from hf_clsp.core.errors import InputError, cause
from hf_clsp.core.manifest import MANIFEST_NAME, read_manifest
from hf_clsp.core.provenance import Provenance
from hf_clsp.plumbing.datasets_internals import without_download_counts
from hf_clsp.plumbing.hub import hub_errors
from hf_clsp.plumbing.hub_sources import hub_facts
from hf_clsp.plumbing.retries import with_retries
from hf_clsp.sources.source import Source


def read_hub(repo_id: str, config_name: str | None) -> Source:
    """One commit of a Hub dataset, with its licence and, if hf_clsp published it, its provenance."""
    action = f"read {repo_id!r} as a Hub dataset (there is no local file or folder of that name)"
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
    facts = hub_facts(repo_id, config_name, revision, header)
    if "source" in published:
        facts = published["source"] | {"read_from": {key: facts[key] for key in ("name", "config", "revision")}}
    return Source(splits, published | {"source": facts})


def _published_provenance(repo_id: str, config_name: str | None, revision: str | None) -> Provenance:
    try:
        path = HfApi().hf_hub_download(
            repo_id, f"{config_name}/{MANIFEST_NAME}", repo_type="dataset", revision=revision
        )
    except EntryNotFoundError:
        return {}
    manifest = read_manifest(Path(path))
    return manifest["provenance"] if manifest else {}
