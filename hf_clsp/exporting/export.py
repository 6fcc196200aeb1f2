"""Write a dataset as one file, or its accepted rows and the rest as two."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
from datasets import Dataset, DatasetDict

from hf_clsp.core.columns import RESOLVED_ACCEPTED, TRAIN
from hf_clsp.core.errors import InputError, listing, option
from hf_clsp.core.paths import is_same_path
from hf_clsp.dataset.tables import arrow_column, column_type
from hf_clsp.exporting.matlab import write_mat
from hf_clsp.exporting.rows import for_reading, one_table
from hf_clsp.exporting.tables import write_csv, write_excel, write_json_lines
from hf_clsp.runtime.staging import check_output_file, staging_files
from hf_clsp.sources.align import align_columns
from hf_clsp.sources.splits import splits_with_sets, with_original_candidates

_WRITERS: dict[str, Callable[[Dataset, Path], None]] = {
    ".csv": write_csv,
    ".tsv": partial(write_csv, delimiter="\t"),
    ".xlsx": write_excel,
    ".jsonl": write_json_lines,
    ".mat": write_mat,
}


def export(
    data: Dataset | DatasetDict,
    file: str | Path,
    *,
    split: str | None = None,
    overwrite: bool = False,
    rest: str | Path | None = None,
) -> int:
    """Write the rows with class names, in the source's order, and return how many are in `file`.

    Votes, resolved labels with their confidence, and checked labels are written where the data has them.

    Args:
        data: A `Dataset` or a `DatasetDict` with candidate sets. For a model, use `export_model`.
        file: Its ending chooses the format: .csv, .tsv, .xlsx, .jsonl or .mat.
        split: The one split to write. By default a table gets all splits, with a `split` column, and a .mat file
            gets `train`.
        overwrite: Replace a file that exists.
        rest: A second file. `file` then gets the training rows that `resolve` accepted for its `min_accuracy`, and
            `rest` gets the other training rows. Both files are written, or neither.
    """
    files = [Path(each).expanduser() for each in (file, rest) if each is not None]
    check_files(files, overwrite=overwrite)
    return export_rows(data, files, split)[0]


def export_rows(data: Dataset | DatasetDict, files: list[Path], split: str | None) -> list[int]:
    """Write one file, or two for the accepted rows and the rest, and count the rows in each."""
    splits = align_columns(with_original_candidates(splits_with_sets(data)))
    if len(files) > 1 and split not in (None, TRAIN):
        raise InputError(
            f"Only the split {TRAIN!r} has accepted rows. Leave out {option('split')} or {option('rest')}."
        )
    split = split or (TRAIN if len(files) > 1 or files[0].suffix.lower() == ".mat" else None)
    if split not in (None, *splits):
        raise InputError(f"There is no split {split!r}. Give {option('split')} one of {listing(splits)}.")
    splits = splits if ".mat" in (file.suffix.lower() for file in files) else for_reading(splits)
    table = one_table({split: splits[split]} if split else splits)
    tables = _accepted_and_rest(table) if len(files) > 1 else [table]
    _write_tables(dict(zip(files, tables, strict=True)))
    return list(map(len, tables))


def write_table(table: Dataset, file: Path) -> None:
    _write_tables({file: table})


def check_export(file: Path, *, overwrite: bool, with_matlab: bool = True) -> None:
    endings = [ending for ending in _WRITERS if with_matlab or ending != ".mat"]
    check_output_file(file, endings, overwrite=overwrite)


def check_files(files: list[Path], *, overwrite: bool) -> None:
    if len(files) > 1 and is_same_path(*files):
        raise InputError(f"The accepted rows and the rest cannot both go to {files[0]}. Name two different files.")
    for file in files:
        check_export(file, overwrite=overwrite)


def is_table_name(file: Path) -> bool:
    return file.suffix.lower() in _WRITERS


def _accepted_and_rest(table: Dataset) -> list[Dataset]:
    if RESOLVED_ACCEPTED not in table.column_names or not pa.types.is_boolean(column_type(table, RESOLVED_ACCEPTED)):
        raise InputError(
            f"{option('rest')} needs the column {RESOLVED_ACCEPTED!r}, which the data does not have. To get it, "
            "audit some rows with `hf-clsp audit`, and then run `hf-clsp resolve --min-accuracy 0.95`."
        )
    accepted = np.asarray(arrow_column(table, RESOLVED_ACCEPTED).fill_null(False))
    return [table.select(np.flatnonzero(chosen), keep_in_memory=True) for chosen in (accepted, ~accepted)]


def _write_tables(tables: dict[Path, Dataset]) -> None:
    with staging_files(tables) as staged:
        for table, file in zip(tables.values(), staged, strict=True):
            _WRITERS[file.suffix.lower()](table, file)
