"""Carry a person's answers over to newer data, and keep a folder's answers from being written over."""

from dataclasses import replace
from pathlib import Path
from typing import TypeAlias

import numpy as np
import pyarrow.parquet as pq
from datasets import Dataset, DatasetDict

from hf_clsp.answers.adding import log_uncovered, with_answers
from hf_clsp.answers.conflicts import OnConflict, Side
from hf_clsp.answers.given_data import splits_to_answer, with_fresh_labels
from hf_clsp.answers.row_keys import Block, KeyMaker
from hf_clsp.answers.row_matching import NAMELESS, Match, log_match, match_rows
from hf_clsp.core.columns import AUDIT_DRAWN, CANDIDATES, CHECKED_LABEL, TRAIN, UNKNOWN_LABEL
from hf_clsp.core.errors import InputError, listing, option
from hf_clsp.core.manifest import config_manifest
from hf_clsp.core.names import Spellings
from hf_clsp.core.wording import counted
from hf_clsp.dataset.answer_columns import Answers
from hf_clsp.dataset.previews import previews_of
from hf_clsp.dataset.tables import Splits, class_names
from hf_clsp.runtime.messages import logger
from hf_clsp.sources.load import load
from hf_clsp.sources.splits import Data

Earlier: TypeAlias = str | Path | Dataset | DatasetDict
_HOW_TO_SETTLE = "and after either run read it into the result (`hf-clsp review DIR --read {} --out DIR`)"


def carry_answers(
    data: Data, earlier: Earlier, *, trust_ids: bool = False, replace_answers: bool = False, keep_answers: bool = False
) -> Data:
    """The data with the answers that audits and reviews gave for an earlier version of it.

    Rows are found by their id and content, so they may have been added, removed or reordered, and have new votes.
    An earlier audit covers the earlier rows only. Resolved data is resolved again.

    Args:
        data: The new data. It is not changed, and keeps the answers that it has.
        earlier: The data with the answers, or its folder or Hub id.
        trust_ids: Find rows by their id alone. This is for data in which the content of most rows has changed.
        replace_answers: Where answers for a row differ, take that of `earlier`. Otherwise that is an error, and all
            such rows are written to a sheet, conflicts.csv.
        keep_answers: Take that of `data` instead.
    """
    choice = OnConflict(keep_answers, replace_answers)
    return with_fresh_labels(data, with_carried_answers(splits_to_answer(data), earlier, choice, trust_ids=trust_ids))


def with_carried_answers(splits: Splits, earlier: Earlier, choice: OnConflict, *, trust_ids: bool = False) -> Splits:
    """As `carry_answers`, for splits in the dataset format. It does not resolve them again."""
    is_place = isinstance(earlier, str | Path)
    old = splits_to_answer(load(earlier) if is_place else earlier)[TRAIN]
    train, answers, origin = splits[TRAIN], Answers.of_sheets(old), str(earlier) if is_place else "the earlier data"
    if not (answers.given | answers.drawn).any():
        logger.info(f"There are no answers in {origin} to carry over.")
        return splits
    if not (match := _match(old, train, trust_ids=trust_ids)).found.any():
        raise InputError(
            f"The rows of {origin} are not in this data, so its answers are not carried over. Rows are found by "
            "their content, or by their id if their content or votes agree. This may be another batch with the same "
            f"ids. If the ids do mean the same rows, run `hf-clsp carry` with {option('trust_ids')}. {NAMELESS}"
        )
    labels = np.where(match.found, _renumbered(answers.labels, old, train), UNKNOWN_LABEL)
    if (unknown := np.flatnonzero(match.found & answers.given & (labels == UNKNOWN_LABEL))).size:
        names = class_names(old, CANDIDATES) or []
        raise InputError(
            f"{len(unknown):,} answers in {origin} name a class that this data lacks: "
            f"{listing(sorted({names[label] for label in answers.labels[unknown]}))}. Give {option('classes')} with "
            "every class, or spell the classes as before."
        )
    carried = Side(origin, _moved(replace(answers, labels=labels), match, len(train)))
    train = with_answers(train, [carried], choice, _HOW_TO_SETTLE)
    found, kept = int(match.found.sum()), int(carried.answers.given.sum())
    logger.info(
        f"Carried over {kept:,} of {int(answers.given.sum()):,} answers from {origin}. Of {len(train):,} rows, "
        f"{len(train) - found:,} are new; {len(old) - found:,} earlier rows were not found."
    )
    log_match(match, answers.given, np.arange(len(old)), origin)
    log_uncovered(train)
    return splits | {TRAIN: train}


def require_answers_kept(train: Dataset, folder: Path, config_name: str, *, may_differ: bool = False) -> Answers | None:
    """Refuse to write `train` over a config that holds an answer which `train` lacks. Return the config's answers.

    With `may_differ`, a row may have another answer than before.
    """
    if not _may_hold_answers(folder / config_name):
        return None
    old = load(folder, config_name)[TRAIN]
    earlier, answers = Answers.of_sheets(old), Answers.of(train)
    if not earlier.given.any():
        return None
    match = _match(old, train, trust_ids=False)
    stored = replace(earlier, labels=_renumbered(earlier.labels, old, train))
    place = f"Config {config_name!r} in {folder}"
    keep = f"give {folder} as the source, or carry its answers over with `hf-clsp resolve SOURCE --answers {folder}`"
    kept = earlier.given & match.found & answers.given[match.rows]
    if (differing := kept & (answers.labels[match.rows] != stored.labels)).any() and not may_differ:
        raise InputError(
            f"{place} holds other answers than the new data in {counted(int(differing.sum()), 'row')}, and writing "
            f"over it would lose them. Write to another folder. Or, to see the conflicts and choose, {keep}. In "
            "Python, `hf_clsp.save(data, folder, replace_answers=True)` writes over them."
        )
    if (lost := earlier.given & ~kept).any():
        raise InputError(
            f"{place} holds {int(lost.sum()):,} answers that the new data lacks, and writing over it would lose them. "
            f"Write to another folder. Or keep them: {keep}."
        )
    return _moved(stored, match, len(train))


def _moved(answers: Answers, match: Match, num_rows: int) -> Answers:
    def moved(values: np.ndarray, absent: int) -> np.ndarray:
        placed = np.full(num_rows, absent, dtype=values.dtype)
        placed[match.rows[match.found]] = values[match.found]
        return placed

    drawn = moved(answers.drawn, False)
    return Answers(moved(answers.labels, UNKNOWN_LABEL), drawn, moved(answers.covered, False) & drawn.any())


def _may_hold_answers(config: Path) -> bool:
    """A damaged config has no answers left to lose, and writing it again is the way to mend it."""
    try:
        manifest = config_manifest(config)
        schemas = [pq.read_schema(config / name) for name in manifest["splits"][TRAIN]["files"]] if manifest else []
    except (OSError, ValueError):
        return False
    return any({CHECKED_LABEL, AUDIT_DRAWN} & set(schema.names) for schema in schemas)


def _match(old: Dataset, new: Dataset, *, trust_ids: bool) -> Match:
    """By the columns that both have."""
    ours, theirs = KeyMaker(old, previews_of(old)), KeyMaker(new, previews_of(new))
    if trust_ids and not (ours.id_column and theirs.id_column):
        raise InputError(f"{option('trust_ids')} needs a column such as 'id' in both, with another value in each row.")
    ours.keep_columns_of(theirs)
    theirs.keep_columns_of(ours)
    keys = ours.best()
    # Rows that have neither id nor content get other keys than rows with an id.
    id_column = ours.id_column and (theirs.id_column_for(keys.ids) or theirs.id_column)
    keys = keys if id_column else ours.keys(keys.kind, None)
    return match_rows(keys, np.arange(len(old)), Block.of(keys), theirs.keys(keys.kind, id_column), trust_ids=trust_ids)


def _renumbered(labels: np.ndarray, old: Dataset, new: Dataset) -> np.ndarray:
    """By the classes' names, with -1 for a class that `new` lacks."""
    spellings = Spellings(class_names(new, CANDIDATES) or [])
    numbers = (spellings.number_of(name) for name in class_names(old, CANDIDATES) or [])
    # The last place serves -1.
    return np.array([UNKNOWN_LABEL if number is None else number for number in (*numbers, None)])[labels]
