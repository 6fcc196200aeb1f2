"""Draw random rows for a person to label, and read the answers back."""

from pathlib import Path
from typing import Any

import numpy as np
from datasets import Dataset, DatasetDict

from hf_clsp.answers.conflicts import OnConflict
from hf_clsp.answers.draw import extending_order
from hf_clsp.answers.given_data import splits_to_answer, with_fresh_labels
from hf_clsp.answers.sheet_answers import Files, sheet_paths, with_sheets
from hf_clsp.answers.sheet_codes import Purpose
from hf_clsp.answers.sheet_writing import RowView, check_sheet, is_page, write_sheet
from hf_clsp.core.columns import TRAIN, UNKNOWN_LABEL
from hf_clsp.core.errors import require_seed
from hf_clsp.core.seeds import shuffled_rows
from hf_clsp.dataset.answer_columns import Answers
from hf_clsp.dataset.label_tables import is_resolved
from hf_clsp.dataset.tables import read_labels
from hf_clsp.pruning.budget import rows_needed
from hf_clsp.pruning.scoring import audit_of
from hf_clsp.pruning.settings import DEFAULT_BUDGET, require_budget
from hf_clsp.runtime.messages import logger
from hf_clsp.sources.splits import Data

# An audit of the least size ends pruning at its first error, which may come early by bad luck.
_ERRORS_TO_SURVIVE = 5


def draw_audit(
    data: Dataset | DatasetDict,
    file: str | Path | None = None,
    *,
    max_error: float = DEFAULT_BUDGET,
    rows: int | None = None,
    seed: int = 0,
    overwrite: bool = False,
) -> dict[str, Any]:
    """Write a random sample of the training rows as a sheet, in which a person fills in the true labels.

    Args:
        data: A `Dataset` or a `DatasetDict` with candidate sets. It need not have embeddings.
        file: An .html page to label in, an .xlsx workbook, or a .csv or .tsv file, whose pictures go into FILE.html.
            Without it nothing is written, and the result only says how many rows the budget needs.
        max_error: The error budget that the audit is for.
        rows: How many to draw. By default enough, with those audited before, to keep the budget despite 5 errors.
            If rows arrived after an earlier audit, the sheet holds that audit and a like share of the new rows.
        seed: Seeds the draw. With the same seed, a larger draw starts with the rows of a smaller one.
        overwrite: Replace the file if it exists.

    Returns:
        `rows_needed`, the least that the budget needs; `rows_recommended`; `labelled_rows`, audited already;
        `uncovered_rows`, which arrived after an earlier audit; `rows_drawn`; `rows_to_label`, those of them that have
        no answer yet; and the `files` that were written, of which there are none if no row is needed.
    """
    max_error, seed = require_budget(max_error), require_seed(seed)
    path = None if file is None else Path(file).expanduser()
    check_sheet(path, rows, overwrite=overwrite)
    train = splits_to_answer(data)[TRAIN]
    audit, answers, recommended = audit_of(train), Answers.of(train), rows_needed(max_error, _ERRORS_TO_SURVIVE)
    if rows is not None and rows > len(train):
        logger.info(f"There are only {len(train):,} training rows, so all are drawn.")
    # A true label in every row serves an error budget, but calibrates nothing.
    counted = answers.drawn & answers.given if is_resolved(train) else audit.answers != UNKNOWN_LABEL
    drawn = _draw(counted, answers, rows, recommended, seed) if path else np.empty(0, dtype=int)

    files: list[Path] = []
    # A page opens at the first row without an answer, and would have none to show if it took them from `label`.
    known = answers.labels if path and is_page(path) else np.where(answers.given, answers.labels, read_labels(train))
    if path is not None and drawn.size:
        check_sheet(path, len(drawn), overwrite=overwrite)
        files = write_sheet(RowView(train), drawn, path, Purpose.AUDIT, seed=seed, known=known)
    needs = {"max_error": max_error, "rows_needed": rows_needed(max_error), "rows_recommended": recommended}
    counts = {"rows": len(train), "labelled_rows": audit.labelled, "uncovered_rows": int(answers.uncovered.sum())}
    counts |= {"rows_drawn": len(drawn), "rows_to_label": int(np.sum(known[drawn] == UNKNOWN_LABEL))}
    return needs | counts | {"files": list(map(str, files))}


def read_audit(data: Data, file: Files, *, replace_answers: bool = False, keep_answers: bool = False) -> Data:
    """The data with a filled-in sheet's answers in `checked_label` and `label`.

    The drawn rows are marked in a column `audit_drawn`, so that those left blank or deleted count as errors. The result
    is ready for `prune(data, max_error=...)` and `resolve(data, min_accuracy=...)`. Resolved data is resolved again.

    Args:
        data: What the sheet was drawn from. Since then it may have been embedded, pruned or resolved, and rows may
            have been added, removed or reordered. It is not changed.
        file: The sheet, as a workbook or a CSV file, or a list of sheets.
        replace_answers: Where answers for a row differ, take the latest. Otherwise that is an error, and all such rows
            are written to a sheet, conflicts.csv.
        keep_answers: Take the earliest instead.
    """
    paths = sheet_paths(file)
    choice = OnConflict(keep_answers, replace_answers, paths[-1].parent)
    return with_fresh_labels(data, with_sheets(splits_to_answer(data), paths, choice, is_audit=True))


def _draw(counted: np.ndarray, answers: Answers, rows: int | None, recommended: int, seed: int) -> np.ndarray:
    """`counted` marks the rows that count as audited already."""
    if not answers.uncovered.any():
        order = shuffled_rows(len(counted), seed)
        return order[: rows or _length_with(~counted[order], recommended - int(counted.sum()))]
    # It takes in the whole earlier audit, unless that asks for more new answers than a fresh audit would.
    order = extending_order(answers.drawn, answers.covered, seed)
    whole = _length_with(answers.drawn[order], len(order))
    affordable = _length_with(~answers.given[order], rows or recommended) or len(order)
    return order[: max(rows or 0, min(whole, affordable))]


def _length_with(counts: np.ndarray, wanted: int) -> int:
    """Of the shortest start that has `wanted` rows that count, or all that there are."""
    wanted = min(wanted, int(counts.sum()))
    return int(np.searchsorted(np.cumsum(counts), wanted)) + 1 if wanted > 0 else 0
