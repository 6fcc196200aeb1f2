"""Keep the neighbours and scores beside a config. Nothing depends on finding them again."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from hf_clsp._version import __version__
from hf_clsp.core.digests import digest
from hf_clsp.core.entries import Scores
from hf_clsp.core.manifest import CACHE_NAME
from hf_clsp.core.vectors import Matrix
from hf_clsp.neighbours.search import Neighbours, find_neighbours
from hf_clsp.runtime.messages import logger
from hf_clsp.runtime.sharing import team

_FILE_NAME = "evidence.npz"


@dataclass(frozen=True, eq=False)
class Found:
    """A search, under a digest of all that it depends on, and the scores that lay beside it under any of their keys."""

    key: str
    neighbours: Neighbours
    scores: Scores | None = None
    scores_keys: tuple[str, ...] = ()

    def scores_for(self, key: str) -> Scores | None:
        return self.scores if key in self.scores_keys else None


def caches_in(*folders: Path) -> list[Path]:
    """Those of every config of these dataset folders, or of a config that is given by its own folder."""
    return [cache for folder in folders for place in ("", "*/") for cache in sorted(folder.glob(place + CACHE_NAME))]


def stored_search(vectors: Matrix, k: int, index: str, folders: Iterable[Path], scores_key: str) -> Found | None:
    return _best(_search_key(vectors, k, index), folders, scores_key)


def stored_or_new_search(vectors: Matrix, k: int, index: str, folders: Iterable[Path], scores_key: str = "") -> Found:
    """In a launch, every process must call this, and only the first gets a stored search whole."""
    key, processes = _search_key(vectors, k, index), team()
    processes.require_same("embeddings or settings", key)
    found = _best(key, folders, scores_key) if processes.rank == 0 else None
    if not processes.gather(found is not None)[0]:
        return Found(key, find_neighbours(vectors, k, index))
    logger.info("Reusing the stored search.")
    return found or Found(key, Neighbours(np.empty((0, k)), {}))


def write_cache(found: Found, folder: Path) -> None:
    folder.mkdir()
    (folder / ".gitignore").write_text("*\n", encoding="utf-8")
    notes: dict[str, Any] = {"search": found.neighbours.facts, "scores_keys": found.scores_keys}
    arrays: dict[str, Any] = {"key": found.key, "neighbours": found.neighbours.rows}
    if scores := found.scores:
        notes["parts"] = list(scores.parts)
        notes["scores"] = {"coverage": scores.coverage, "measures": scores.measures, "warnings": scores.warnings}
        arrays |= {"values": scores.values} | {f"part_{n}": part for n, part in enumerate(scores.parts.values())}
    np.savez(folder / _FILE_NAME, notes=json.dumps(notes), **arrays)


def _search_key(vectors: Matrix, k: int, index: str) -> str:
    return digest(__version__, vectors, k, index)


def _best(key: str, folders: Iterable[Path], scores_key: str) -> Found | None:
    """A cache with the search and these scores, or else one with the search."""
    found = None
    for found in _read(key, folders):
        if scores_key in found.scores_keys:
            break
    return found


def _read(key: str, folders: Iterable[Path]) -> Iterator[Found]:
    """Those that are neither stale nor damaged. A zip file has a checksum for each array."""
    for folder in folders:
        try:
            with np.load(folder / _FILE_NAME) as stored:
                if str(stored["key"]) != key:
                    continue
                notes, scores = json.loads(str(stored["notes"])), None
                if "scores" in notes:
                    parts = {name: stored[f"part_{n}"] for n, name in enumerate(notes["parts"])}
                    scores = Scores(stored["values"], parts, **notes["scores"])
                neighbours = Neighbours(stored["neighbours"], notes["search"])
        # Damaged bytes raise many kinds of error in NumPy and zipfile, and all mean the same here.
        except Exception:
            continue
        yield Found(key, neighbours, scores, tuple(notes["scores_keys"]))
