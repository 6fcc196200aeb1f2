"""Exact search with torch, for a GPU that faiss cannot use."""

import numpy as np
import torch
from torch import Tensor

from hf_clsp.core.vectors import Matrix, chunks, normalise

# The most by which half precision moves the similarity of two unit vectors.
_HALF_ROUNDING = 2e-3
_NUMBERS_AT_ONCE = 1 << 28
_ROWS_PER_COPY = 65_536


class TorchIndex:
    """Half precision finds the rows that could be among the nearest, and float32 ranks those."""

    def __init__(self, vectors: Matrix, device: str) -> None:
        self._unit = torch.empty(vectors.shape, dtype=torch.float32, device=device)
        for rows in chunks(len(vectors), _ROWS_PER_COPY):
            self._unit[rows] = torch.from_numpy(normalise(vectors[rows]))
        self._half = self._unit.half()

    def search(self, queries: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
        similarities, hits = self._search(torch.from_numpy(queries).to(self._unit.device), count, 2 * count + 32)
        return similarities.cpu().numpy(), hits.cpu().numpy()

    def _search(self, queries: Tensor, count: int, shortlist: int) -> tuple[Tensor, Tensor]:
        (rows, width), found = self._unit.shape, []
        shortlist = min(shortlist, rows)
        for batch in queries.split(max(_NUMBERS_AT_ONCE // max(rows, shortlist * width), 1)):
            rough, listed = (batch.half() @ self._half.T).topk(shortlist)
            similarities, order = torch.einsum("qd,qhd->qh", batch, self._unit[listed]).topk(count)
            found.append((similarities, listed.gather(1, order), rough[:, -1].float()))
        similarities, hits, last_listed = map(torch.cat, zip(*found, strict=True))
        # A row that was left off the list could still be nearer than the last hit.
        is_unsure = last_listed + _HALF_ROUNDING > similarities[:, -1]
        if shortlist < rows and is_unsure.any():
            similarities[is_unsure], hits[is_unsure] = self._search(queries[is_unsure], count, 4 * shortlist)
        return similarities, hits
