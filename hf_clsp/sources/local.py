"""Sources on disk: a folder that hf_clsp wrote, a `save_to_disk` folder, or Parquet files."""

from pathlib import Path

import pyarrow as pa
from datasets import Dataset, load_from_disk

from hf_clsp.core.columns import TRAIN
from hf_clsp.core.errors import InputError, cause, listing
from hf_clsp.core.manifest import CARD_NAME, FILE_NAME, Manifest, read_manifest, read_manifests, shard_paths
from hf_clsp.core.provenance import read_provenance
from hf_clsp.plumbing.cards import Card
from hf_clsp.sources.parquet import SUFFIXES, find_splits, read_parquet
from hf_clsp.sources.source import Source, licence_in


def read_local(path: Path, config_name: str | None, limit: int | None) -> Source:
    if path.is_file():
        if config_name is not None:
            raise InputError(f"{path} is one file and has no config {config_name!r}. Leave out --source-config.")
        if path.suffix.lower() not in SUFFIXES:
            raise InputError(
                f"{path} is not a .parquet file, the one kind of data file that hf_clsp reads. Convert it, or load "
                "it with `datasets` and pass the Dataset."
            )
        return Source({TRAIN: read_parquet([path], limit)}, {"source": {"name": path.name}})

    if config_folder := find_our_config(path, config_name):
        return _read_our_config(*config_folder, limit)

    folder = path / config_name if config_name else path
    if not folder.is_dir():
        raise InputError(f"{path} has no subfolder {config_name!r}. Correct --source-config, or leave it out.")
    # Only the folder's own name is recorded: the rest of a path is private, and means nothing elsewhere.
    facts = {"name": path.resolve().name, "config": config_name}
    if (folder / "dataset_dict.json").is_file() or (folder / "state.json").is_file():
        return _read_saved_to_disk(folder, facts)
    if not (files := find_splits(folder)):
        raise InputError(
            f"{folder} holds no Parquet files. A source is a Hub id, a Parquet file, a folder with train.parquet "
            "and perhaps test.parquet, or a folder that hf_clsp wrote."
        )
    facts["license"] = licence_in(Card.read(path / CARD_NAME).header)
    return Source({split: read_parquet(paths, limit) for split, paths in files.items()}, {"source": facts})


def find_our_config(folder: Path, config_name: str | None) -> tuple[Path, Manifest] | None:
    """The subfolder and manifest of the config to read, if hf_clsp wrote this folder."""
    if config_name is None and (manifest := read_manifest(folder / FILE_NAME)):
        return folder, manifest
    if not (manifests := read_manifests(folder)):
        return None
    if config_name is None:
        config_name = next(iter(manifests)) if len(manifests) == 1 else Card.read(folder / CARD_NAME).default_config
    if config_name not in manifests:
        problem = f"no config {config_name!r}" if config_name else "no default config"
        raise InputError(f"{folder} has {problem}. Give --source-config one of {listing(manifests)}.")
    return folder / config_name, manifests[config_name]


def _read_our_config(folder: Path, manifest: Manifest, limit: int | None) -> Source:
    files = shard_paths(folder, manifest)
    return Source({split: read_parquet(paths, limit) for split, paths in files.items()}, manifest["provenance"])


def _read_saved_to_disk(folder: Path, facts: dict[str, str | None]) -> Source:
    try:
        data = load_from_disk(str(folder))
    except (OSError, ValueError, pa.ArrowException) as error:
        raise InputError(f"Cannot read the saved dataset in {folder}: {cause(error)}. Save it again.") from error
    splits = {TRAIN: data} if isinstance(data, Dataset) else dict(data)
    description = splits[TRAIN].info.description if TRAIN in splits else ""
    return Source(splits, {"source": facts} | read_provenance(description))
