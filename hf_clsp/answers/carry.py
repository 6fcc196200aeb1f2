"""Carry a person's answers over to newer data, and keep a folder's answers from being written over."""

from pathlib import Path
from typing import TypeAlias

import numpy as np
import pyarrow.parquet as pq
from datasets import Dataset, DatasetDict

from hf_clsp.answers.adding import notify_of_uncovered, with_answers
from hf_clsp.answers.given_data import splits_to_answer, with_fresh_labels
from hf_clsp.answers.row_keys import Content, KeyMaker
from hf_clsp.answers.row_matching import GONE, Match, match_rows
from hf_clsp.answers.sheet_answers import notify_of_edits
from hf_clsp.core.columns import AUDIT_DRAWN, CANDIDATES, CHECKED_LABEL, TRAIN, UNKNOWN_LABEL
from hf_clsp.core.errors import InputError, listing, option
from hf_clsp.core.manifest import config_manifest
from hf_clsp.core.names import Spellings
from hf_clsp.plumbing.answer_columns import Answers
from hf_clsp.plumbing.progress import notify
from hf_clsp.plumbing.tables import Splits, class_names
from hf_clsp.workflows.explain import previews_of
from hf_clsp.workflows.load import load
from hf_clsp.workflows.splits import Data

Earlier: TypeAlias = str | Path | Dataset | DatasetDict


def carry_answers(data: Data, earlier: Earlier, *, trust_ids: bool = False, replace_answers: bool = False) -> Data:
    """The data with the answers that audits and reviews gave for an earlier version of it.

    Rows are found by their id and content, so they may have been added, removed or reordered, and have new votes.
    An earlier audit covers the earlier rows only. Resolved data is resolved again.

    Args:
        data: The new data. It is not changed, and keeps the answers that it has.
        earlier: The data with the answers, or its folder or Hub id.
        trust_ids: Find rows by their id alone. This is for data in which the content of most rows has changed.
        replace_answers: Let `earlier` replace answers of `data` that differ from it. Otherwise they are an error.
    """
    splits = with_carried_answers(splits_to_answer(data), earlier, trust_ids=trust_ids, replace_answers=replace_answers)
    return with_fresh_labels(data, splits)


def with_carried_answers(
    splits: Splits, earlier: Earlier, *, trust_ids: bool = False, replace_answers: bool = False
) -> Splits:
    """As `carry_answers`, for splits in the dataset format. It does not resolve them again."""
    is_place = isinstance(earlier, str | Path)
    old = splits_to_answer(load(earlier) if is_place else earlier)[TRAIN]
    train, answers, origin = splits[TRAIN], Answers.of(old), str(earlier) if is_place else "the earlier data"
    if not (answers.given | answers.drawn).any():
        notify(f"There are no answers in {origin} to carry over.")
        return splits
    if not (match := _match(old, train, trust_ids=trust_ids)).found.any():
        raise InputError(
            f"The rows of {origin} are not in this data, so its answers cannot be carried over. Rows are found by "
            "their content, or by an id column that both have. If the ids are the same and the content has changed, "
            f"run `hf-clsp carry` with {option('trust_ids')}."
        )
    labels = np.where(match.found, _renumbered(answers.labels, old, train), UNKNOWN_LABEL)
    if (unknown := np.flatnonzero(match.found & answers.given & (labels == UNKNOWN_LABEL))).size:
        names = class_names(old, CANDIDATES) or []
        raise InputError(
            f"{len(unknown):,} answers in {origin} name a class that this data lacks: "
            f"{listing(sorted({names[label] for label in answers.labels[unknown]}))}. Give {option('classes')} with "
            "every class, or spell the classes as before."
        )

    def moved(values: np.ndarray, absent: int) -> np.ndarray:
        placed = np.full(len(train), absent, dtype=values.dtype)
        placed[match.rows[match.found]] = values[match.found]
        return placed

    drawn = moved(answers.drawn, False)
    carried = Answers(moved(labels, UNKNOWN_LABEL), drawn, moved(answers.covered, False) & drawn.any())
    train = with_answers(train, carried, origin, replace_answers=replace_answers)
    _notify_of_carried(answers, match, len(train), origin)
    notify_of_uncovered(train)
    return splits | {TRAIN: train}


def require_answers_kept(train: Dataset, folder: Path, config_name: str, *, may_differ: bool = False) -> None:
    """Refuse to write `train` over a config that holds an answer which `train` lacks.

    With `may_differ`, a row may have another answer than before.
    """
    if not _may_hold_answers(folder / config_name):
        return
    old = load(folder, config_name)[TRAIN]
    earlier, answers = Answers.of(old), Answers.of(train)
    lost, place = earlier.given, f"Config {config_name!r} in {folder}"
    if lost.any() and answers.given.any():
        match = _match(old, train, trust_ids=False)
        kept = lost & match.found & answers.given[match.rows]
        differing = kept & (answers.labels[match.rows] != _renumbered(earlier.labels, old, train))
        if differing.any() and not may_differ:
            rows = listing(np.flatnonzero(differing).tolist(), most=5)
            raise InputError(
                f"{place} holds other answers than the new data, in rows {rows}. Write to another folder, or replace "
                "them with `--read SHEET --replace-answers`."
            )
        lost = lost & ~kept
    if lost.any():
        raise InputError(
            f"{place} holds {int(lost.sum()):,} answers that the new data lacks, and writing over it would lose them. "
            f"Write to another folder. Or keep the answers: give {folder} as the source, or carry them over with "
            f"`hf-clsp resolve SOURCE --answers {folder}`."
        )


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
    positions = np.arange(len(old))
    if trust_ids and not (ours.id_column and theirs.id_column):
        raise InputError(f"{option('trust_ids')} needs a column such as 'id' in both, with another value in each row.")
    ours.keep_columns_of(theirs)
    theirs.keep_columns_of(ours)
    keys = ours.best()
    match = match_rows(keys, positions, theirs.keys(keys.kind), trust_ids=trust_ids)
    if keys.kind == Content.NONE and not keys.ids.any() and 2 * match.found.sum() < min(len(old), len(new)):
        # The first few sets of other data may be the same by chance.
        return Match(np.full(len(old), GONE), match.is_edited)
    return match


def _renumbered(labels: np.ndarray, old: Dataset, new: Dataset) -> np.ndarray:
    """By the classes' names, with -1 for a class that `new` lacks."""
    spellings = Spellings(class_names(new, CANDIDATES) or [])
    numbers = (spellings.number_of(name) for name in class_names(old, CANDIDATES) or [])
    # The last place serves -1.
    return np.array([UNKNOWN_LABEL if number is None else number for number in (*numbers, None)])[labels]


def _notify_of_carried(answers: Answers, match: Match, num_rows: int, origin: str) -> None:
    found, gone = int(match.found.sum()), np.flatnonzero(answers.given & ~match.found)
    notify(
        f"Carried over {int(answers.given.sum()) - len(gone):,} answers from {origin}. Of {num_rows:,} rows, "
        f"{num_rows - found:,} are new; {len(match.rows) - found:,} earlier rows are gone."
    )
    if gone.size:
        notify(
            f"{len(gone):,} answers are for rows that are gone, or whose content has changed. They remain in {origin} "
            f"only, in rows {listing(gone.tolist(), most=5)}."
        )
    notify_of_edits(match.rows[match.is_edited & answers.given])
