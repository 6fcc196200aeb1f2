"""Write one config into a dataset folder, with its splits as Parquet shards."""

import json
import math
import re
import shutil
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
from datasets import Dataset
from tqdm import tqdm

from hf_clsp._version import __version__
from hf_clsp.core.digests import digest, file_digest
from hf_clsp.core.errors import InputError, cause
from hf_clsp.core.manifest import (
    CACHE_NAME,
    CARD_NAME,
    FORMAT,
    FORMAT_VERSION,
    MANIFEST_NAME,
    NEXT_NAME,
    REPORT_NAME,
    SHARD_NAME,
    Manifest,
    is_switched,
    read_manifest,
    read_manifests,
    shard_names,
)
from hf_clsp.dataset.internals import embed_table_storage, require_storage_embed
from hf_clsp.dataset.tables import Splits
from hf_clsp.hub.cards import LOCAL_LOCATION, Card
from hf_clsp.publishing.card import config_using, has_our_sections, with_comparison, with_configs, without_lost_configs
from hf_clsp.runtime.progress import progress
from hf_clsp.runtime.staging import (
    become,
    check_output_folder,
    flush,
    folder_lock,
    staging_folder,
    visible_files,
    write_file,
)

_CONFIG_NAME = re.compile(r"[A-Za-z0-9]([A-Za-z0-9._+=-]{0,98}[A-Za-z0-9])?")
BYTES_PER_SHARD = 500_000_000
# Readers load a row group whole, and the Hub's viewer refuses large ones.
_BYTES_PER_ROW_GROUP = 32_000_000


def check_config_name(config_name: str) -> None:
    if not _CONFIG_NAME.fullmatch(config_name) or config_name.lower() == CARD_NAME.lower():
        raise InputError(
            f"A config cannot be called {config_name!r}. Use up to 100 letters and digits, with . _ + = or - between "
            "them, as in uniform-0.4."
        )


def check_dataset_folder(folder: Path, config_name: str) -> None:
    """Refuse a place where writing this config would overwrite, or mix with, someone else's files."""
    check_config_name(config_name)
    manifests = read_manifests(folder)
    check_output_folder(folder, is_ours=bool(manifests) or _has_our_card(folder))
    check_output_folder(folder / config_name, is_ours=config_name in manifests)
    # A card that cannot be read is better found before the slow work than after it.
    Card.read(folder / CARD_NAME)


def write_config(
    splits: Splits,
    folder: Path,
    config_name: str,
    facts: dict[str, Any],
    report: str | None = None,
    write_cache: Callable[[Path], None] | None = None,
) -> Manifest:
    """Add or replace a config. `facts` are its settings, provenance and metrics."""
    check_dataset_folder(folder, config_name)
    with staging_folder(folder) as staging:
        content, files = write_shards(splits, staging / config_name)
        version = {"format": FORMAT, "format_version": FORMAT_VERSION, "hf_clsp_version": __version__}
        manifest = version | {"digest": content, "splits": files} | facts
        if report is not None:
            manifest["report"] = REPORT_NAME
            (staging / config_name / REPORT_NAME).write_text(report, encoding="utf-8")
        if write_cache is not None:
            write_cache(staging / config_name / CACHE_NAME)
        (staging / config_name / MANIFEST_NAME).write_text(json.dumps(manifest, indent=2) + "\n", encoding="utf-8")
        _stage_card(staging, folder, {config_name: manifest})
        flush(staging)
        if not become(staging, folder):
            with folder_lock(folder):
                # Someone may have written here while the shards were being made.
                check_dataset_folder(folder, config_name)
                settle(folder)
                _stage_card(staging, folder, {config_name: manifest})
                flush(staging)
                _move_in(staging, folder, config_name, shard_names(manifest))
    return manifest


def add_comparison(configs: dict[Path, Manifest], text: str) -> Path:
    """Put a comparison of these configs, by their folders, into the card beside them."""
    folder = next(iter(configs)).resolve().parent
    with folder_lock(folder):
        card = with_comparison(Card.read(folder / CARD_NAME), configs.values(), text)
        write_file(folder / CARD_NAME, card.to_bytes())
    return folder / CARD_NAME


def _stage_card(staging: Path, folder: Path, added: dict[str, Manifest]) -> None:
    card = without_lost_configs(Card.read(folder / CARD_NAME), visible_files(folder))
    unlisted = {name: other for name, other in read_manifests(folder).items() if name not in card.configs}
    (staging / CARD_NAME).write_bytes(with_configs(card, unlisted | added, LOCAL_LOCATION).to_bytes())


def _has_our_card(folder: Path) -> bool:
    """True of a folder whose configs the user deleted."""
    return visible_files(folder) == [CARD_NAME] and has_our_sections(Card.read(folder / CARD_NAME))


def _move_in(staging: Path, folder: Path, config_name: str, shards: list[str]) -> None:
    """Replacing the card is the one step from the old dataset to the new. Until then nothing old is touched."""
    staged, config = staging / config_name, folder / config_name
    if not become(staged, config):
        staged.rename(config / NEXT_NAME)
        for name in shards:
            (config / NEXT_NAME / name).replace(config / name)
    (staging / CARD_NAME).replace(folder / CARD_NAME)
    settle(folder)


def settle(folder: Path) -> None:
    """Finish each replacement that the card has switched to, and undo any other. Hold the folder's lock."""
    for waiting in folder.glob(f"*/{NEXT_NAME}"):
        config = waiting.parent
        if is_switched(config):
            _take_over(waiting, config)
        manifest, card = read_manifest(config / MANIFEST_NAME), Card.read(folder / CARD_NAME)
        shards = shard_names(manifest) if manifest else []
        for name in visible_files(config):
            is_used = name in shards or config_using(f"{config.name}/{name}", card, config.name)
            if SHARD_NAME.fullmatch(name) and not is_used:
                (config / name).unlink()
        shutil.rmtree(waiting)


def _take_over(waiting: Path, config: Path) -> None:
    """Each step can be done twice, and the manifest goes last."""
    old, new = (read_manifest(each / MANIFEST_NAME) or {} for each in (config, waiting))
    if old.get("report") and not new.get("report"):
        (config / REPORT_NAME).unlink(missing_ok=True)
    shutil.rmtree(config / CACHE_NAME, ignore_errors=True)
    for name in (REPORT_NAME, CACHE_NAME, MANIFEST_NAME):
        if (waiting / name).exists():
            (waiting / name).replace(config / name)


def write_shards(splits: Splits, folder: Path) -> tuple[str, dict[str, dict[str, Any]]]:
    """Return the digest of all the data, which ends every file's name, and each split's `rows` and `files`."""
    folder.mkdir()
    with progress("Writing", sum(map(len, splits.values()))) as bar:
        paths = {split: _write_split(dataset, split, folder, bar) for split, dataset in splits.items()}
    content = digest(*((path.name, file_digest(path)) for shards in paths.values() for path in shards))[:16]
    return content, {
        split: {
            "rows": len(splits[split]),
            "files": [path.rename(path.with_name(f"{path.name}-{content}.parquet")).name for path in shards],
        }
        for split, shards in paths.items()
    }


def _write_split(dataset: Dataset, split: str, folder: Path, bar: tqdm) -> list[Path]:
    # The estimate includes images that are still files on disk.
    bytes_per_row = max(dataset._estimate_nbytes() / len(dataset), 1)
    rows_per_shard, rows_per_group = (
        math.ceil(size / bytes_per_row) for size in (BYTES_PER_SHARD, _BYTES_PER_ROW_GROUP)
    )
    has_files = any(require_storage_embed(feature) for feature in dataset.info.features.values())
    rows, starts = dataset.with_format("arrow"), range(0, len(dataset), rows_per_shard)
    paths = [folder / f"{split}-{number:05d}-of-{len(starts):05d}" for number in range(len(starts))]
    schema = _readable_schema(dataset)
    for path, start in zip(paths, starts, strict=True):
        end = min(start + rows_per_shard, len(dataset))
        with pq.ParquetWriter(path, schema, write_page_index=True) as writer:
            for first in range(start, end, rows_per_group):
                group = rows[first : min(first + rows_per_group, end)]
                try:
                    group = embed_table_storage(group) if has_files else group
                except FileNotFoundError as error:
                    raise InputError(f"Split {split!r} names a missing file ({cause(error)}). Restore it.") from error
                # Equal data then gives equal files, however it was chunked.
                writer.write_table(group.combine_chunks().cast(schema))
                bar.update(len(group))
    return paths


def _readable_schema(dataset: Dataset) -> pa.Schema:
    """pyarrow before version 26 cannot read a missing list of fixed length. `datasets` restores the length."""
    schema = dataset.info.features.arrow_schema
    for number, field in enumerate(schema):
        if pa.types.is_fixed_size_list(field.type) and dataset.data.column(field.name).null_count:
            schema = schema.set(number, field.with_type(pa.list_(field.type.value_type)))
    return schema
