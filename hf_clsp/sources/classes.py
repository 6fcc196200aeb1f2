"""Turn labels, however they are spelled, into class numbers."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from datasets import Dataset

from hf_clsp.core.candidates import is_list_type, row_of_each, unpack_lists
from hf_clsp.core.columns import UNKNOWN_LABEL
from hf_clsp.core.errors import InputError, cell, listing
from hf_clsp.plumbing.tables import arrow_column, class_names


@dataclass(frozen=True)
class Labels:
    """The labels in one column of one split: label i is `spellings[codes[i]]`, and stands in row `rows[i]`.

    A spelling is a class name or a class number. Blank labels are left out.
    """

    column: str
    split: str
    rows: np.ndarray
    codes: np.ndarray
    spellings: list[str | int]
    declared_classes: list[str] | None

    def first_use(self, code: int) -> str:
        return cell(self.column, self.split, self.rows[np.argmax(self.codes == code)])


def read_true_labels(dataset: Dataset, name: str, split: str) -> Labels:
    """A column with one label per row, where null, NaN, -1 and an empty text mean unknown."""
    column = arrow_column(dataset, name)
    if not _can_spell_classes(column.type):
        raise InputError(
            f"Column {name!r} has type {column.type}, but a true label is one class name or number. "
            "If it holds candidate sets, name it with --candidates-column."
        )
    return _spell(column, np.arange(len(column)), name, split, class_names(dataset, name), blanks=("", -1, "-1"))


def read_candidates(dataset: Dataset, name: str, split: str, known_classes: list[str] | None) -> Labels:
    """A column with a list per row: class names, class numbers, or a mask with one place per class."""
    column, declared = arrow_column(dataset, name), class_names(dataset, name)
    if column.null_count == len(column):
        column = pa.nulls(len(column), pa.list_(pa.int64()))
    if not is_list_type(column.type) or not _can_spell_classes(column.type.value_type):
        example = column.drop_null().slice(0, 1).to_pylist()
        raise InputError(
            f"Column {name!r} has type {column.type} and values like {listing(example):.60}, but a candidate set is "
            "a list of class names or numbers. Convert it to lists, or name another column."
        )
    sizes, values = unpack_lists(column)
    rows = row_of_each(sizes)
    if declared is None and _is_mask(sizes, values, name, known_classes):
        ticked = np.flatnonzero(np.asarray(values.cast(pa.bool_()).fill_null(False)))
        classes = known_classes or [str(place) for place in range(sizes.max())]
        return _spell(pa.array(ticked % sizes.max()), rows[ticked], name, split, classes, blanks=())
    return _spell(values, rows, name, split, declared, blanks=("",))


def choose_classes(columns: list[Labels]) -> list[str]:
    """The first declared class list. Without one, every spelling in use: numbers by value, names sorted."""
    if declared := next((labels.declared_classes for labels in columns if labels.declared_classes), None):
        return declared
    names = {str(spelling) for labels in columns for spelling in labels.spellings}
    if all(name.removeprefix("-").isdecimal() for name in names):
        return sorted(names, key=lambda name: (int(name), name))
    return sorted(names)


def class_numbers(labels: Labels, classes: list[str], *, declared: bool) -> np.ndarray:
    """The position in `classes` of each label. Bare numbers are positions already if the classes were `declared`."""
    position = {name: number for number, name in enumerate(classes)}
    own_classes = labels.declared_classes or (classes if declared else None)
    numbers = []
    for code, spelling in enumerate(labels.spellings):
        name = str(spelling)
        if isinstance(spelling, int) and own_classes is not None:
            if not 0 <= spelling < len(own_classes):
                raise InputError(
                    f"{labels.first_use(code)} holds {spelling}, which is outside the {len(own_classes)} classes "
                    f"(0 to {len(own_classes) - 1}). Correct that value, or add its class to the ClassLabel."
                )
            name = own_classes[spelling]
        elif isinstance(spelling, int) and spelling == UNKNOWN_LABEL:
            raise InputError(f"{labels.first_use(code)} holds -1, which means unknown and is no class. Remove it.")
        if name not in position:
            raise InputError(
                f"{labels.first_use(code)} holds {name!r}, which is outside the classes ({listing(classes)}). "
                "Correct that value, or add its class to the ClassLabel."
            )
        numbers.append(position[name])
    return np.array(numbers, dtype=np.int64)[labels.codes]


def _can_spell_classes(kind: pa.DataType) -> bool:
    checks = (pa.types.is_integer, pa.types.is_floating, pa.types.is_boolean, pa.types.is_null)
    return any(check(kind) for check in checks) or kind in (pa.string(), pa.large_string(), pa.string_view())


def _is_mask(sizes: np.ndarray, values: pa.ChunkedArray, name: str, known_classes: list[str] | None) -> bool:
    """Whether the lists are one yes or no per class. Read as class numbers, those would be silently wrong."""
    widths = np.unique(sizes[sizes > 0]).tolist()
    if pa.types.is_boolean(values.type):
        if len(widths) == 1 and (known_classes is None or len(known_classes) == widths[0]):
            return True
        raise InputError(
            f"Column {name!r} holds lists of {listing(widths)} booleans, but a mask has one per class. "
            "Give every list as many as there are classes."
        )
    if len(widths) != 1 or widths[0] < 2 or not set(pc.unique(values).to_pylist()) <= {0, 1}:
        return False
    if known_classes is not None and len(known_classes) == widths[0] > 2:
        return True
    is_two_classes = widths[0] == 2 or (known_classes is not None and len(known_classes) == 2)
    # Pairs are plain class numbers when all are [0, 1]; a mask and two annotators' votes look alike otherwise.
    if is_two_classes and (widths[0] > 2 or np.all(np.asarray(values).reshape(-1, 2) == [0, 1])):
        return False
    raise InputError(
        f"Column {name!r} holds lists of {widths[0]} zeros and ones, which could be masks or class numbers. "
        "Cast it to lists of booleans for masks, or to List(ClassLabel) for class numbers."
    )


def _spell(
    values: pa.Array | pa.ChunkedArray,
    rows: np.ndarray,
    name: str,
    split: str,
    declared: list[str] | None,
    blanks: tuple[str | int, ...],
) -> Labels:
    """Work on the distinct values only, so that Python never loops over the rows."""
    distinct = pc.unique(values)
    positions = np.asarray(pc.index_in(values, distinct), dtype=np.int64) if len(distinct) > 1 else rows * 0
    code_of: dict[str | int, int] = {}
    codes = np.full(len(distinct), -1)
    for position, value in enumerate(distinct.to_pylist()):
        if value is None or value != value:
            continue
        if isinstance(value, float) and not value.is_integer():
            place = cell(name, split, rows[np.argmax(positions == position)])
            raise InputError(f"{place} holds {value}, but a class is a name or a whole number. Correct that value.")
        spelling = value.strip() if isinstance(value, str) else int(value)
        if spelling not in blanks:
            codes[position] = code_of.setdefault(spelling, len(code_of))
    present = codes[positions] >= 0
    return Labels(name, split, rows[present], codes[positions][present], list(code_of), declared)
