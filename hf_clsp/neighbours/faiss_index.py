"""A faiss index of our own making. On macOS this module is imported only in a process of its own."""

import re

import faiss
import numpy as np
from datasets import Dataset

from hf_clsp.core.columns import EMBEDDING
from hf_clsp.core.errors import InputError
from hf_clsp.core.seeds import random_stream
from hf_clsp.core.vectors import Matrix, chunks, normalise
from hf_clsp.neighbours.gpu import say_faiss_cannot

_MOST_TRAINING_ROWS = 262_144
_ROWS_PER_ADDITION = 16_384


def check_factory(factory: str) -> None:
    """Whether the index suits the embeddings is known only once they are."""
    try:
        faiss.index_factory(768, factory, faiss.METRIC_INNER_PRODUCT)
    except RuntimeError as error:
        if "parse" in str(error):
            raise InputError(
                f"Unknown index {factory!r}. Choose exact or auto, or give a faiss factory string such as IVF1024,Flat."
            ) from error


class FaissIndex:
    def __init__(self, vectors: Matrix, factory: str, cards: list[int]) -> None:
        self._on_gpu = False
        try:
            self._index = _filled(factory, vectors)
            self._index.search(normalise(vectors[:1]), 1)
        except RuntimeError as error:
            raise InputError(
                f"faiss cannot build {factory!r} on {len(vectors):,} rows of {vectors.shape[1]:,} numbers: "
                f"{_reason(error)}. Choose another index, such as auto."
            ) from error
        if cards:
            try:
                self._index, self._on_gpu = faiss.index_cpu_to_gpus_list(self._index, gpus=cards), True
            except RuntimeError as error:
                say_faiss_cannot(_reason(error))
        # A dataset with an index can no longer be saved or filtered, so the index gets an empty one of its own.
        self._searchable = Dataset.from_dict({})
        nothing = np.empty((0, vectors.shape[1]), dtype=np.float32)
        self._searchable.add_faiss_index_from_external_arrays(nothing, EMBEDDING, custom_index=self._index)

    def search(self, queries: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
        similarities, hits = self._searchable.search_batch(EMBEDDING, queries, count)
        return similarities, hits

    def set_effort(self, name: str, effort: int) -> bool:
        """Whether the index has a setting of this name."""
        space = faiss.GpuParameterSpace() if self._on_gpu else faiss.ParameterSpace()
        try:
            space.set_index_parameter(self._index, name, effort)
        except RuntimeError:
            return False
        return True


def _filled(factory: str, vectors: Matrix) -> faiss.Index:
    # On unit vectors this ranks as Euclidean distance does, and it does not put a zero vector near everything.
    index = faiss.index_factory(vectors.shape[1], factory, faiss.METRIC_INNER_PRODUCT)
    if not index.is_trained:
        index.train(normalise(vectors[random_stream(0, "index").permutation(len(vectors))[:_MOST_TRAINING_ROWS]]))
    for batch in chunks(len(vectors), _ROWS_PER_ADDITION):
        index.add(normalise(vectors[batch]))
    return index


def _reason(error: RuntimeError) -> str:
    """Without the place in faiss's own source."""
    return re.sub(r"^Error in .*?:\d+: (Error: )?('.*' failed: )?", "", " ".join(str(error).split()))[:200].rstrip(".")
