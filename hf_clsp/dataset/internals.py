"""Every name of `datasets` that we use and that it does not promise to keep. Check these when it is upgraded."""

import copy
from contextlib import AbstractContextManager
from pathlib import Path

import datasets
import pyarrow as pa
from datasets import Dataset, Features
from datasets.arrow_writer import ArrowWriter
from datasets.data_files import DataFilesDict, get_data_patterns
from datasets.features.features import require_storage_embed
from datasets.fingerprint import Hasher, generate_random_fingerprint, get_temporary_cache_files_directory
from datasets.table import embed_table_storage
from datasets.utils.file_utils import xopen
from datasets.utils.py_utils import temporary_assignment

__all__ = [
    "ArrowWriter",
    "DataFilesDict",
    "Hasher",
    "embed_table_storage",
    "fingerprint_of",
    "generate_random_fingerprint",
    "get_data_patterns",
    "require_storage_embed",
    "row_order",
    "temporary_folder",
    "unformatted_copy",
    "without_download_counts",
    "xopen",
]


def fingerprint_of(dataset: Dataset) -> str:
    return dataset._fingerprint


def row_order(dataset: Dataset) -> pa.ChunkedArray | None:
    """After `shuffle` or `select`, the position of each row in `dataset.data`."""
    return None if dataset._indices is None else dataset._indices.column(0)


def unformatted_copy(dataset: Dataset) -> Dataset:
    if dataset._format_type or dataset._format_columns is not None or dataset._format_kwargs or dataset.list_indexes():
        return Dataset(dataset.data, dataset.info, dataset.split, dataset._indices, dataset._fingerprint)
    # The constructor copies every class name several times over.
    fresh = copy.copy(dataset)
    fresh._info, fresh._indexes = copy.copy(dataset.info), {}
    fresh._info.features = Features(dataset.info.features)
    return fresh


def temporary_folder() -> Path:
    """A folder that `datasets` deletes when the process ends."""
    return Path(get_temporary_cache_files_directory())


def without_download_counts() -> AbstractContextManager[None]:
    """`load_dataset` would otherwise report each download to a host that the user did not ask for."""
    return temporary_assignment(datasets.config, "HF_UPDATE_DOWNLOAD_COUNTS", False)


def maps_tables_beside_an_index() -> bool:
    """Before 5.2, `map` on a dataset with a search index fails if the function returns an Arrow table."""
    return tuple(map(int, datasets.__version__.split(".")[:2])) >= (5, 2)
