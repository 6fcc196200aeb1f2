"""True labels that come in a table of their own, matched to the data by an id column."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from datasets import Dataset

from hf_clsp.core.columns import AUDIT_DRAW, LABEL_NAMES, TRAIN, choose_column, find_column
from hf_clsp.core.errors import PLACE, InputError, cell, listing, option
from hf_clsp.core.numbers import as_text
from hf_clsp.dataset.tables import arrow_column, class_names
from hf_clsp.sources.labels import Labels, spell
from hf_clsp.sources.names import ANSWER_NAMES, ITEM_NAMES
from hf_clsp.sources.options import FormatOptions, RoleOptions
from hf_clsp.sources.source import places_of
from hf_clsp.sources.tables import read_tables

# What error messages call the file's rows.
TRUTH_SPLIT = "truth"
_SHEETS = {
    AUDIT_DRAW: "an audit sheet, whose blank and deleted rows must count. Read it with `hf-clsp audit SOURCE --read "
    "SHEET --out DIR` (hf_clsp.read_audit in Python)",
    "review_code": "a review sheet, whose rows are not a random sample. Read it with `hf-clsp review SOURCE --read "
    "SHEET --out DIR`",
}


@dataclass(frozen=True)
class TruthFile:
    path: Path
    table: Dataset
    key: str
    label: str

    @classmethod
    def read(cls, path: Path, data_columns: Collection[str], formats: FormatOptions, roles: RoleOptions) -> Self:
        if not path.is_file():
            raise InputError(f"There is no file {str(path)!r} of true labels. Check the path.")
        table = next(iter(read_tables([path], formats, split=TRUTH_SPLIT).values()))
        columns = [name for name in table.column_names if name != PLACE]
        if sheet := next((kind for name, kind in _SHEETS.items() if find_column(name, columns)), None):
            raise InputError(f"{path} is {sheet}.")
        label = choose_column(roles.label_column, (*LABEL_NAMES, *ANSWER_NAMES), columns, "label_column")
        shared = [name for name in columns if name != label and find_column(name, data_columns)]
        key = choose_column(roles.item_column, (*ITEM_NAMES, *shared), shared, "item_column")
        if label is None or key is None:
            raise InputError(
                f"{path} has the columns {listing(columns)}. It needs a column of true labels "
                f"({option('label_column')}), and a column that names the items as the data does (--item-column)."
            )
        keys, labels = _as_keys(table, key), arrow_column(table, label)
        if (clash := pc.index(pc.not_equal(labels, labels.take(pc.index_in(keys, keys))), True).as_py()) >= 0:
            with places_of({TRUTH_SPLIT: table}):
                raise InputError(f"{cell(label, TRUTH_SPLIT, clash)} gives its item a second true label. Correct one.")
        return cls(path, table, key, label)

    def labels_for(self, dataset: Dataset, split: str, classes: Collection[str]) -> Labels | None:
        """An item that the file does not list has no label."""
        if (key := find_column(self.key, dataset.column_names)) is None:
            return None
        found = pc.index_in(_as_keys(dataset, key), _as_keys(self.table, self.key), skip_nulls=True)
        if split == TRAIN and found.null_count == len(found):
            raise InputError(f"No value of {key!r} in {self.path} occurs in the data. Spell the items alike in both.")
        values, declared = arrow_column(self.table, self.label).take(found), class_names(self.table, self.label)
        labels = spell(values, np.arange(len(dataset)), self.label, TRUTH_SPLIT, classes, declared)
        return replace(labels, origins=np.asarray(found.fill_null(0))[labels.rows])


def _as_keys(dataset: Dataset, name: str) -> pa.Array:
    column = arrow_column(dataset, name)
    # pandas writes whole numbers as floats in a column with gaps.
    is_whole = pa.types.is_floating(column.type) and pc.all(pc.equal(pc.floor(column), column)).as_py()
    return pc.utf8_trim_whitespace(column.cast(pa.string()) if is_whole else as_text(column)).combine_chunks()
