"""Pick the doubtful rows for a person to label, and read the answers back."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from datasets import Dataset, DatasetDict

from hf_clsp.answers.conflicts import OnConflict
from hf_clsp.answers.given_data import splits_to_answer, with_fresh_labels
from hf_clsp.answers.row_keys import Content
from hf_clsp.answers.sheet import Advice
from hf_clsp.answers.sheet_answers import Files, sheet_paths, with_sheets
from hf_clsp.answers.sheet_codes import Purpose
from hf_clsp.answers.sheet_writing import RowView, check_sheet, write_sheet
from hf_clsp.core.beliefs import Beliefs
from hf_clsp.core.columns import EMBEDDING, GIVEN_VOTER, TRAIN
from hf_clsp.core.errors import require_seed
from hf_clsp.dataset.answer_columns import Answers
from hf_clsp.dataset.label_tables import current_votes, read_beliefs, read_checked_labels
from hf_clsp.dataset.tables import read_embeddings
from hf_clsp.resolving.given_labels import given_scores, read_given_labels
from hf_clsp.resolving.majority import most_voted
from hf_clsp.resolving.resolver import Resolver
from hf_clsp.resolving.settings import ResolvingSettings
from hf_clsp.resolving.worth import by_worth, first_distinct
from hf_clsp.runtime.messages import logger
from hf_clsp.runtime.progress import progress
from hf_clsp.sources.splits import Data

DEFAULT_ROWS = 100
_SUGGESTIONS = 5
_DOUBTFUL = "its label is uncertain"
_OVERRULED = "the suggestion differs from the majority"
_OUTSIDE = "the suggestion is not among the candidates"
_CHANGED = "the suggestion differs from the given label"


@dataclass(frozen=True, eq=False)
class Picks:
    rows: np.ndarray
    advice: list[Advice]


def draw_review(
    data: Dataset | DatasetDict, file: str | Path, *, rows: int = DEFAULT_ROWS, seed: int = 0, overwrite: bool = False
) -> dict[str, Any]:
    """Write the training rows where an answer is worth most as a sheet, in which a person fills in the true labels.

    These are the rows whose label is doubtful, differs from the majority or is outside the set. They are spread over
    the classes, without near-duplicates. Rows that have an answer already are left out. For an ordinary label column,
    they are the likeliest mistakes: the rows with the lowest `given_label_score`.

    Args:
        data: A `Dataset` or a `DatasetDict`, as `resolve` returns it. Other data is resolved first, in memory.
        file: An .html page to label in, an .xlsx workbook, or a .csv or .tsv file, whose pictures go into FILE.html.
        rows: How many to pick. The most valuable come first, so the person may stop at any line.
        seed: Seeds the order of equally doubtful rows.
        overwrite: Replace the file if it exists.

    Returns:
        The number of `rows`, of `checked_rows`, which have an answer, and of `rows_drawn`; how many of those are
        `overruled` and `outside_sets`; and the `files` that were written, of which there are none if no row is left.
    """
    path, seed = Path(file).expanduser(), require_seed(seed)
    check_sheet(path, rows, overwrite=overwrite)
    view = RowView(splits_to_answer(data)[TRAIN])
    answers, picks = Answers.of(view.train), pick_rows(view, rows, seed)
    if 0 < len(picks.rows) < rows:
        logger.info(f"Only {len(picks.rows):,} rows are left to review, so all are drawn.")
    files = write_sheet(view, picks.rows, path, Purpose.REVIEW, seed=seed, advice=picks.advice) if picks.advice else []
    reasons = [advice.why for advice in picks.advice]
    counts = {"rows": len(view.train), "checked_rows": int(answers.given.sum()), "rows_drawn": len(reasons)}
    counts |= {
        "overruled": reasons.count(_OVERRULED),
        "outside_sets": reasons.count(_OUTSIDE) + reasons.count(_CHANGED),
    }
    return counts | {"files": list(map(str, files))}


def read_review(data: Data, file: Files, *, replace_answers: bool = False, keep_answers: bool = False) -> Data:
    """The data with a filled-in review's answers in `checked_label`. Resolved data is resolved again.

    A review's rows are not random, so its answers do not go into `label`, and count in no bound.

    Args:
        data: What the sheet was drawn from, or a later version of it. It is not changed, and keeps its answers.
        file: The sheet, as a workbook or a CSV file, or a list of sheets. Rows may be left blank or deleted.
        replace_answers: Where answers for a row differ, take the latest. Otherwise that is an error, and all such rows
            are written to a sheet, conflicts.csv.
        keep_answers: Take the earliest instead.
    """
    paths = sheet_paths(file)
    choice = OnConflict(keep_answers, replace_answers, paths[-1].parent)
    return with_fresh_labels(data, with_sheets(splits_to_answer(data), paths, choice, is_audit=False))


def pick_rows(view: RowView, count: int, seed: int) -> Picks:
    """An audit's blank rows are left to the audit, which shows no suggestion."""
    train, answers = view.train, Answers.of(view.train)
    if not (open_rows := np.flatnonzero(~answers.given & ~answers.drawn)).size:
        return Picks(open_rows, [])
    beliefs, votes = _beliefs(train, seed), current_votes(train)
    is_outside = ~view.sets.holds(beliefs.best)
    leaders = view.sets if votes is None else most_voted(votes)
    is_overruled = ~leaders.holds(beliefs.best) & (leaders.sizes > 0)
    if (given := read_given_labels(train)) is None:
        order = by_worth(beliefs.log_odds, beliefs.best, is_overruled | is_outside, open_rows, seed)
    else:
        order = open_rows[np.argsort(given_scores(beliefs, given)[open_rows], kind="stable")]

    keys, count = view.key_maker.best(), min(count, len(order))
    contents = np.arange(len(train)) if keys.kind == Content.NONE else keys.contents
    vectors = read_embeddings(train) if EMBEDDING in train.column_names else None
    with progress("Picking rows", count) as bar:
        rows = first_distinct(order, count, contents, vectors, seed, bar.update)

    outside = _CHANGED if view.sets_header == GIVEN_VOTER else _OUTSIDE

    def advice(row: int) -> Advice:
        likeliest = beliefs.labels[row][beliefs.values[row] > 0][:_SUGGESTIONS].tolist()
        return Advice(likeliest, outside if is_outside[row] else _OVERRULED if is_overruled[row] else _DOUBTFUL)

    return Picks(rows, [advice(row) for row in rows.tolist()])


def _beliefs(train: Dataset, seed: int) -> Beliefs:
    if (stored := read_beliefs(train)) is not None:
        return stored
    basis = "its labels and embeddings" if EMBEDDING in train.column_names else "its labels alone"
    logger.info(f"This data is not resolved, so the doubtful rows are found from {basis}.")
    return Resolver({TRAIN: train}, ResolvingSettings(seed=seed)).believe(read_checked_labels(train))
