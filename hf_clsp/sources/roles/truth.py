"""Tell a column of true labels from that of a class with the same name, as `gold` is beside `silver`."""

import re
from collections.abc import Collection, Iterable

from datasets import Dataset

from hf_clsp.core.columns import LABEL, find_column
from hf_clsp.core.names import fold, tidy
from hf_clsp.plumbing.tables import arrow_column, class_names

# A tick or a score. Other whole numbers may be class numbers.
_MARK = re.compile(r"[01xX✓✔✅]|-?\d*[.,]\d+|-?[\d.]+e-\d+")


def truth_names(names: Iterable[str], datasets: Collection[Dataset], classes: Iterable[str] | None) -> list[str]:
    """Those of these names whose column is no class's own. `classes` is None where the columns may name them."""
    known = None if classes is None else set(map(fold, classes))
    return [name for name in names if not any(_is_a_class(name, dataset, known) for dataset in datasets)]


def _is_a_class(name: str, dataset: Dataset, classes: set[str] | None) -> bool:
    if name == LABEL or name not in ({"gold"} if classes is None else classes):
        return False
    if (column := find_column(name, dataset.column_names)) is None or class_names(dataset, column):
        return False
    words = {tidy(str(value)) for value in arrow_column(dataset, column).drop_null().slice(0, 1000).to_pylist()}
    return all(map(_MARK.fullmatch, words)) if classes is None else classes.isdisjoint(map(fold, words))
