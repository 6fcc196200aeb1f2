"""Keep the data that a repository already has readable, when hf_clsp's configs join it."""

import tempfile
from collections.abc import Collection
from pathlib import Path

from hf_clsp.core.errors import InputError, listing
from hf_clsp.core.manifest import DEFAULT_CONFIG
from hf_clsp.dataset.internals import DataFilesDict, get_data_patterns
from hf_clsp.hub.cards import Card
from hf_clsp.publishing.card import config_using
from hf_clsp.runtime.messages import logger

_TABLES = (".arrow", ".csv", ".json", ".jsonl", ".parquet", ".tar", ".tsv", ".zip")
_MEDIA = (".bmp", ".flac", ".jpeg", ".jpg", ".mp3", ".png", ".tif", ".tiff", ".wav", ".webp")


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
