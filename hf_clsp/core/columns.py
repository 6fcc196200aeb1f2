"""Names of the columns and splits in the dataset format."""

from collections.abc import Iterable

from hf_clsp.core.errors import InputError, listing, option

CANDIDATES = "candidates"
ORIGINAL_CANDIDATES = "original_candidates"
LABEL = "label"
EMBEDDING = "embedding"

TRAIN = "train"
# Test accuracy is measured on the first of these that has true labels.
TEST_SPLITS = ("test", "valid", "val", "validation")

UNKNOWN_LABEL = -1


def find_column(name: str, columns: Iterable[str]) -> str | None:
    """The column called `name`, whatever its letter case and surrounding spaces."""
    columns = list(columns)
    if name in columns:
        return name
    alike = [column for column in columns if column.strip().casefold() == name.strip().casefold()]
    if len(alike) > 1:
        raise InputError(f"Columns {listing(alike)} could each be {name!r}. Rename all but one.")
    return alike[0] if alike else None


def choose_column(named: str | None, usual: str, columns: Iterable[str], setting: str) -> str | None:
    """The column that the user `named`, which must exist; or else the `usual` one, which need not."""
    columns = list(columns)
    found = find_column(usual if named is None else named, columns)
    if found is None and named is not None:
        raise InputError(f"There is no column {named!r}. Give {option(setting)} one of {listing(columns)}.")
    return found
