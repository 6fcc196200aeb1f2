"""Digests of content, for cache keys and provenance."""

import hashlib
from pathlib import Path

import numpy as np

from hf_clsp.core.candidates import CandidateSets
from hf_clsp.core.vectors import Vectors


def digest(*parts: object) -> str:
    """32 hex digits for a sequence of bytes, arrays, and values with a stable `repr`."""
    hasher = hashlib.sha256()
    for part in parts:
        if isinstance(part, np.ndarray | Vectors):
            hasher.update(f"{part.dtype}{part.shape}".encode())
            for block in part.blocks if isinstance(part, Vectors) else [part]:
                hasher.update(np.ascontiguousarray(block).data)
        else:
            content = part if isinstance(part, bytes) else repr(part).encode()
            hasher.update(f"{len(content)}:".encode())
            hasher.update(content)
    return hasher.hexdigest()[:32]


def sets_digest(sets: CandidateSets) -> str:
    return digest(sets.offsets, sets.values)


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
