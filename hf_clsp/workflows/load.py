"""Read a source into the dataset format."""

from pathlib import Path

from datasets import DatasetDict

from hf_clsp.core.columns import CANDIDATES, ORIGINAL_CANDIDATES, TRAIN
from hf_clsp.core.errors import require_whole_number
from hf_clsp.plumbing.tables import Splits
from hf_clsp.sources.align import align_columns
from hf_clsp.sources.locate import read_source
from hf_clsp.workflows.history import provenance_of, record, with_provenance
from hf_clsp.workflows.splits import as_splits, with_standard_embeddings, with_standard_labels


def load(
    source: str | Path,
    config_name: str | None = None,
    *,
    limit: int | None = None,
    candidates_column: str | None = None,
    label_column: str | None = None,
    embedding_column: str | None = None,
) -> DatasetDict:
    """Read a source, check it, and give its columns their standard names and types.

    Unlike `load_dataset`, this keeps the provenance of a dataset that hf_clsp wrote, and the source's licence.

    Args:
        source: A Hub id, a Parquet file, a folder of them, a `save_to_disk` folder, or a folder that hf_clsp wrote.
        config_name: The config to read, if not the default one.
        limit: Take only the first so many rows of each split.
        candidates_column: The column of candidate sets, if it is not `candidates`.
        label_column: The column of true labels, if it is not `label`.
        embedding_column: The column of embeddings, if it is not `embedding`.
    """
    splits = load_labels(source, config_name, limit, candidates_column, label_column)
    return DatasetDict(align_columns(with_standard_embeddings(splits, embedding_column)))


def load_labels(
    source: str | Path,
    config_name: str | None,
    limit: int | None,
    candidates_column: str | None,
    label_column: str | None,
) -> Splits:
    """As `load`, but with any embeddings left unchecked, for when an encoder is about to replace them."""
    splits = with_standard_labels(_read_splits(source, config_name, limit), candidates_column, label_column)
    columns = splits[TRAIN].column_names
    if CANDIDATES in columns and ORIGINAL_CANDIDATES not in columns and "candidates" not in provenance_of(splits):
        return record(splits, "candidates", {"column": CANDIDATES})
    return splits


def _read_splits(source: str | Path, config_name: str | None, limit: int | None) -> Splits:
    """The source's splits as they are, with their provenance."""
    if limit is not None:
        limit = require_whole_number("The limit", limit, least=1)
    found = read_source(source, config_name, limit)
    splits, provenance = as_splits(found.splits), found.provenance
    if limit is not None:
        splits = {split: dataset.select(range(min(limit, len(dataset)))) for split, dataset in splits.items()}
        facts = provenance.get("source", {})
        provenance = provenance | {"source": facts | {"limit": min(limit, facts.get("limit", limit))}}
    return with_provenance(splits, provenance)
