"""Names of the columns and splits in the dataset format."""

import re
from collections.abc import Collection, Iterable
from functools import lru_cache

from hf_clsp.core.errors import InputError, listing, option

CANDIDATES = "candidates"
ORIGINAL_CANDIDATES = "original_candidates"
LABEL = "label"
EMBEDDING = "embedding"
CANDIDATE_VOTES = "candidate_votes"
RESOLVED_LABEL = "resolved_label"
RESOLVED_CONFIDENCE = "resolved_confidence"
RESOLVED_BELIEFS = "resolved_beliefs"
# True in the rows that `resolve --min-accuracy` accepted.
RESOLVED_ACCEPTED = "resolved_accepted"
# Where the source's label column counts as a voter: that voter's name, and the belief in each row's label.
GIVEN_VOTER = "given_label"
GIVEN_LABEL_SCORE = "given_label_score"
# In a table of such rows: whether the resolved label is another.
LABEL_CHANGED = "label_changed"
GIVEN_COLUMNS = (GIVEN_LABEL_SCORE, LABEL_CHANGED)
RESOLVED_COLUMNS = (RESOLVED_LABEL, RESOLVED_CONFIDENCE, RESOLVED_BELIEFS, RESOLVED_ACCEPTED, *GIVEN_COLUMNS)
# A person's answer, from an audit or a review.
CHECKED_LABEL = "checked_label"
# True in the rows that an audit drew, so that those left without a label still count.
AUDIT_DRAWN = "audit_drawn"
# Columns of an audit sheet: the row that a line is about, and the code that says which rows were drawn.
AUDIT_ROW = "row"
AUDIT_DRAW = "audit_draw"

TRAIN = "train"
# Test accuracy is measured on the first of these that has true labels.
TEST_SPLITS = ("test", "valid", "val", "validation")

UNKNOWN_LABEL = -1

# Other names that need no flag, in order of preference.
CANDIDATES_NAMES = (CANDIDATES, "candidate_labels", "candidate_set", "label_set", "partial_labels", "partial_label")
TRUTH_NAMES = ("true_label", "truth", "ground_truth", "gold_label", "gold")
LABEL_NAMES = (LABEL, "fine_label", *TRUTH_NAMES)
# These may mean something else, so they count only in data that has no candidate sets.
LOOSE_LABEL_NAMES = ("category", "class", "target", "intent")
TEXT_NAMES = (
    *("text", "sentence", "utterance", "content", "document", "review", "message", "caption"),
    # As MTurk and Toloka, and flattened exports of Label Studio and Argilla, call it.
    *("input_text", "data_text", "fields_text"),
)
# Raw numbers as one list per row, which `embed` standardises.
FEATURES = "features"
SPLIT = "split"
# The file that a row's picture came from.
FILE_NAME = "file_name"
# Each row's position in a table whose splits were interleaved.
SOURCE_ROW = "source_row"

ID_NAME = re.compile(r"(.*_)?(id|idx|index|uuid)|.+_(key|no|nr|number|row)|unnamed.*|index_level_\d+|#|")
# These may also be a class or a measurement, as `no`, `key` and `acid` are.
LOOSE_ID_NAME = re.compile(r"key|no|nr|number|row|id_.*|.*id")


def unpruned_column(columns: Collection[str], current: str = CANDIDATES) -> str:
    """Sets that were never pruned are their own originals."""
    return ORIGINAL_CANDIDATES if ORIGINAL_CANDIDATES in columns else current


def plain_name(name: str) -> str:
    """A column's name without its letter case and punctuation: `Label Set ` and `labelSet` become `label_set`."""
    return re.sub(r"[\s_.:-]+", "_", re.sub(r"(?<=[a-z]{2})(?=[A-Z])", "_", name).casefold()).strip("_")


def find_column(name: str, columns: Collection[str]) -> str | None:
    """The column called `name`, whatever its letter case, spaces and underscores."""
    if name in columns:
        return name
    bare = _bare(name)
    alike = [column for column in columns if _bare(column) == bare]
    if len(alike) > 1:
        raise InputError(f"Columns {listing(alike)} could each be {name!r}. Rename all but one.")
    return alike[0] if alike else None


def first_column(names: Iterable[str], columns: Collection[str]) -> str | None:
    """The column with the first of these names that is in use."""
    return next(filter(None, (find_column(name, columns) for name in names)), None)


def require_column(named: str, columns: Collection[str], setting: str) -> str:
    if (found := find_column(named, columns)) is None:
        raise InputError(f"There is no column {named!r}. Give {option(setting)} one of {listing(columns)}.")
    return found


def choose_column(named: str | None, usual: Iterable[str], columns: Collection[str], setting: str) -> str | None:
    """The column that the user `named`, which must exist; or else one with a `usual` name, if there is any."""
    return first_column(usual, columns) if named is None else require_column(named, columns, setting)


@lru_cache(maxsize=1 << 16)
def _bare(name: str) -> str:
    return plain_name(name).replace("_", "")
