"""Let a command's later steps name the line of the file that a bad value came from. Every command imports this."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from typing import TYPE_CHECKING

from hf_clsp.core.errors import PLACE, places_in_file

if TYPE_CHECKING:
    from hf_clsp.dataset.tables import Splits

_as_read: ContextVar["Splits | None"] = ContextVar("as_read", default=None)


@contextmanager
def remembering_places() -> Iterator[None]:
    """Outside this block nothing is remembered, so a user's program never holds on to a table."""
    token = _as_read.set({})
    try:
        yield
    finally:
        _as_read.reset(token)


def remember_places(splits: "Splits") -> None:
    """`splits` are just read, and still have their column of places."""
    if (as_read := _as_read.get()) is not None:
        as_read.update({split: dataset for split, dataset in splits.items() if PLACE in dataset.column_names})


def places_of_column(splits: "Splits", name: str) -> AbstractContextManager[None]:
    """While this is open, errors name a row's line, unless the column has changed since it was read."""
    from hf_clsp.dataset.tables import arrow_cell, arrow_column

    def place(split: str, row: int) -> str | None:
        read = (_as_read.get() or {}).get(split)
        if read is None or name not in read.column_names:
            return None
        # NaN does not equal itself, and `repr` does.
        before, now = (repr(arrow_column(rows, name).slice(row, 1).to_pylist()) for rows in (read, splits[split]))
        return arrow_cell(read, PLACE, row)[0].as_py() if len(read) == len(splits[split]) and before == now else None

    return places_in_file(place)
