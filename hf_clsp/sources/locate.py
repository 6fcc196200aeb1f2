"""Find a source, on disk or on the Hub, tell its kind, and hand it to its reader."""

from functools import partial
from pathlib import Path
from typing import Any

import datasets
import pyarrow as pa
from datasets import Dataset, load_from_disk
from datasets.exceptions import DatasetsError
from huggingface_hub import HfApi, constants
from huggingface_hub.errors import EntryNotFoundError

from hf_clsp.core.columns import TRAIN
from hf_clsp.core.errors import InputError, cause, listing
from hf_clsp.core.manifest import (
    CARD_NAME,
    MANIFEST_NAME,
    Manifest,
    config_manifest,
    read_manifest,
    read_manifests,
    shard_paths,
)
from hf_clsp.core.paths import is_same_path
from hf_clsp.core.provenance import Provenance
from hf_clsp.dataset.internals import without_download_counts
from hf_clsp.dataset.provenance import hub_facts, licence_in, read_provenance
from hf_clsp.hub.cards import Card
from hf_clsp.hub.client import hub_errors, looks_like_hub_id
from hf_clsp.hub.retries import with_retries
from hf_clsp.sources import files
from hf_clsp.sources.data_files import DATA, find_classes_file, group_by_split, read_file_per_voter
from hf_clsp.sources.formats.archives import is_archive, unpack
from hf_clsp.sources.formats.parquet import read_parquet
from hf_clsp.sources.formats.pictures import find_tiny_imagenet, read_class_folders, read_tiny_imagenet, with_images
from hf_clsp.sources.formats.voc import find_devkits, read_voc
from hf_clsp.sources.options import SourceOptions
from hf_clsp.sources.source import Source
from hf_clsp.sources.tables import NUMPY, WORKBOOK, divide_by_split_column, format_suffix, read_tables, stem

HUB_PREFIX = "hf://datasets/"
_TRUTH_STEMS = ("truth", "gold", "ground_truth")


def read_source(source: str | Path, options: SourceOptions) -> Source:
    """Readers may use `options.limit` to read less; the caller still has to apply it."""
    name, path = str(source), Path(source).expanduser()
    if name.startswith(HUB_PREFIX):
        return _read_hub(name.removeprefix(HUB_PREFIX), options.config_name)
    if name and path.exists():
        return _read_local(path, options)
    is_file_name = format_suffix(path) in (*DATA, *NUMPY, ".txt") or is_archive(path)
    if isinstance(source, str) and looks_like_hub_id(name) and not is_file_name:
        return _read_hub(name, options.config_name)
    raise InputError(
        f"There is no file or folder {name!r}. Check the path. A Hub dataset is written owner/name, or "
        f"{HUB_PREFIX}owner/name where a local folder has the owner's name."
    )


def _read_local(path: Path, options: SourceOptions) -> Source:
    # Only the last name is recorded: the rest of a path is private, and means nothing elsewhere.
    facts = {"name": path.absolute().name if path.is_file() else path.resolve().name, "config": options.config_name}
    if path.is_dir():
        return _read_folder(path, options, facts, confined=False)
    if is_archive(path):
        return _read_folder(_without_wrappers(unpack(path)), options, facts, confined=True)
    if options.config_name is not None and format_suffix(path) not in WORKBOOK:
        raise InputError(f"{path} is one file and has no config {options.config_name!r}. Leave out --source-config.")
    splits = read_tables([path], options.for_files, limit=options.limit, sheet=options.config_name)
    with_pictures = partial(with_images, beside=path.parent, root=None)
    splits = {split: with_pictures(dataset, split) for split, dataset in splits.items()}
    return Source(divide_by_split_column(splits), {"source": facts}, with_pictures=with_pictures)


def find_our_config(folder: Path, config_name: str | None) -> tuple[Path, Manifest] | None:
    """The subfolder and manifest of the config to read, if hf_clsp wrote this folder."""
    if config_name is None and (manifest := config_manifest(folder)):
        return folder, manifest
    if not (manifests := read_manifests(folder)):
        return None
    if config_name is None:
        config_name = next(iter(manifests)) if len(manifests) == 1 else Card.read(folder / CARD_NAME).default_config
    if config_name not in manifests:
        problem = f"no config {config_name!r}" if config_name else "no default config"
        raise InputError(f"{folder} has {problem}. Give --source-config one of {listing(manifests)}.")
    return folder / config_name, manifests[config_name]


def _without_wrappers(folder: Path) -> Path:
    """Archives usually hold one folder, with everything in it."""
    inside = [path for path in folder.iterdir() if path.name[0] not in "._"]
    is_wrapper = len(inside) == 1 and inside[0].is_dir() and not files.is_split_word(inside[0].name)
    return _without_wrappers(inside[0]) if is_wrapper else folder


def _read_folder(root: Path, options: SourceOptions, facts: dict[str, Any], *, confined: bool) -> Source:
    if ours := find_our_config(root, options.config_name):
        splits = {split: read_parquet(paths, options.limit) for split, paths in shard_paths(*ours).items()}
        return Source(splits, ours[1]["provenance"])
    if devkits := find_devkits(root, options.config_name):
        filters = {"skip_difficult": options.skip_difficult, "min_classes": options.min_classes}
        return Source(read_voc(devkits, options), {"source": facts, "candidates": {"voc": filters}})

    folder = root / options.config_name if options.config_name else root
    if not folder.is_dir():
        raise InputError(f"{root} has no subfolder {options.config_name!r}. Correct --source-config, or leave it out.")
    if (folder / "dataset_dict.json").is_file() or (folder / "state.json").is_file():
        return _read_saved_to_disk(folder, facts)
    facts = facts | {"license": licence_in(Card.read(root / CARD_NAME).header)}
    if tiny_imagenet := find_tiny_imagenet(folder):
        return Source(read_tiny_imagenet(tiny_imagenet), {"source": facts})

    paths = files.files_below(folder, DATA)
    truth_file = next((path for path in paths if stem(path).lower() in _TRUTH_STEMS and len(paths) > 1), None)
    paths = [path for path in paths if path != truth_file and not (options.truth and is_same_path(path, options.truth))]
    classes_file = find_classes_file(folder)
    if paths := [path for path in paths if path != classes_file]:
        with_pictures = partial(with_images, beside=paths[0].parent, root=folder, confined=confined)
        if votes := read_file_per_voter(paths, options.for_files, is_asked=options.roles.seeks_votes):
            splits = {TRAIN: with_pictures(votes, TRAIN)}
        else:
            splits = {}
            for split, members in group_by_split(folder, paths, options.for_files).items():
                for name, dataset in read_tables(members, options.for_files, limit=options.limit, split=split).items():
                    splits[name] = with_pictures(dataset, name, beside=members[0].parent)
        return Source(divide_by_split_column(splits), {"source": facts}, truth_file, classes_file, with_pictures)
    if splits := read_class_folders(folder):
        return Source(splits, {"source": facts}, classes_file=classes_file)
    raise InputError(
        f"{facts['name']} holds no data files and no folders of pictures by class. Beside loose pictures, put a "
        "metadata.csv with the columns file_name and candidates."
    )


def _read_saved_to_disk(folder: Path, facts: dict[str, Any]) -> Source:
    try:
        data = load_from_disk(str(folder))
    except (OSError, ValueError, pa.ArrowException) as error:
        raise InputError(f"Cannot read the saved dataset in {folder}: {cause(error)}. Save it again.") from error
    splits = {TRAIN: data} if isinstance(data, Dataset) else dict(data)
    description = splits[TRAIN].info.description if TRAIN in splits else ""
    return Source(splits, {"source": facts} | read_provenance(description))


def _read_hub(repo_id: str, config_name: str | None) -> Source:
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
