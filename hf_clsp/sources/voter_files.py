"""A folder with one file for each annotator, as doccano exports it."""

from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
from datasets import Dataset

from hf_clsp.core.columns import first_column
from hf_clsp.core.numbers import as_text
from hf_clsp.plumbing.digests import digest
from hf_clsp.plumbing.progress import notify
from hf_clsp.sources.files import split_named
from hf_clsp.sources.formats.files import MATLAB, PARQUET, format_suffix, join_tables, read_file, stem
from hf_clsp.sources.formats.options import FormatOptions
from hf_clsp.sources.tables import files_key
from hf_clsp.sources.tools import doccano
from hf_clsp.sources.usual_names import ANSWER_NAMES, ITEM_NAMES, VOTER_NAMES


def read_file_per_voter(paths: list[Path], options: FormatOptions, *, is_asked: bool) -> Dataset | None:
    """A row per vote, with each file's name as `annotator`. None unless the files answer the same items."""
    if len(paths) < 2 or len({(path.parent, format_suffix(path)) for path in paths}) > 1:
        return None
    if format_suffix(paths[0]) in (*PARQUET, *MATLAB) or any(split_named(stem(path)) == "train" for path in paths):
        return None
    tables, items = [], []
    for path in paths:
        # doccano writes an empty file for a member who confirmed nothing.
        if path.stat().st_size < 3:
            continue
        table = next(iter(read_file(path, options).values()))
        names = table.column_names
        item, answer = first_column((*ITEM_NAMES, "text"), names), first_column(ANSWER_NAMES, names)
        if (
            not item
            or first_column(VOTER_NAMES, names)
            or not ((is_asked and answer) or doccano.has_its_columns(names))
        ):
            return None
        tables.append(table.append_column("annotator", pa.repeat(stem(path), len(table))))
        items.append(pc.unique(as_text(table[item])))
    if not tables or (
        len(pc.unique(pa.concat_arrays(items))) == sum(map(len, items))
        and not doccano.has_its_columns(tables[0].column_names)
    ):
        return None
    notify(f"Each of the {len(tables):,} files is read as one annotator's answers.")
    return Dataset(join_tables(tables), fingerprint=digest(files_key(paths, options), *map(stem, paths)))
