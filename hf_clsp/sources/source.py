"""What every reader returns."""

from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path

from hf_clsp.core.errors import PLACE, places_in_file
from hf_clsp.core.provenance import Provenance
from hf_clsp.plumbing.tables import Splits, arrow_column


@dataclass(frozen=True)
class Source:
    splits: Splits
    provenance: Provenance
    # Files beside the data that hold its true labels, and its class list.
    truth_file: Path | None = None
    classes_file: Path | None = None


def places_of(splits: Splits) -> AbstractContextManager[None]:
    """While this is open, error messages name the line that a row of these splits came from."""

    def place(split: str, row: int) -> str | None:
        known = split in splits and PLACE in splits[split].column_names
        return arrow_column(splits[split], PLACE)[row].as_py() if known else None

    return places_in_file(place)
