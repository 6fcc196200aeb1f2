"""Check what a scorer returns, since it may be a user's own code."""

from typing import Any

import numpy as np

from hf_clsp.core.candidates import CandidateSets
from hf_clsp.core.choice import RESERVED_KEYS
from hf_clsp.core.entries import Scores
from hf_clsp.core.errors import InputError, cause, listing, require_number
from hf_clsp.pruning.scorer import Scorer, ScoringInput

# What an explanation says of every candidate, beside its scores.
_CANDIDATE_KEYS = ("class", "kept", "reason", "held_by")


def checked_scores(scorer: Scorer, data: ScoringInput) -> Scores:
    """Run the scorer. Every array of the result has one finite number for each entry."""
    given, who = scorer.score(data), f"{type(scorer).__name__}.score"
    scores = given if isinstance(given, Scores) else Scores(given)
    taken = [name for name in scores.parts if name in (*_CANDIDATE_KEYS, scorer.score_name)]
    if taken := taken + [name for name in scores.measures if name in RESERVED_KEYS]:
        raise InputError(f"{who} names a part or a measure {listing(taken)}, which hf_clsp uses itself. Rename it.")
    coverage = scores.coverage
    return Scores(
        _by_entry(scores.values, data.sets, f"The result of {who}"),
        {str(name): _by_entry(part, data.sets, f"Part {name!r} of {who}") for name, part in scores.parts.items()},
        None if coverage is None else require_number(f"The coverage from {who}", coverage, least=0, most=1),
        {str(name): float(value) for name, value in scores.measures.items()},
        [scores.warnings] if isinstance(scores.warnings, str) else [str(warning) for warning in scores.warnings],
    )


def checked_levels(scorer: Scorer, data: ScoringInput, scores: Scores, tie_order: np.ndarray | None) -> np.ndarray:
    """The scorer's order of removal, which must leave every row a label, and every answer."""
    levels, who = np.asarray(scorer.order(data, scores, tie_order), dtype=float), f"{type(scorer).__name__}.order"
    if levels.shape != scores.values.shape or not np.all(levels > -np.inf):
        raise InputError(f"{who} must return a number or np.inf for each of the {len(scores.values):,} entries.")
    levels = np.where(data.is_answer, np.inf, levels)
    if (emptied := np.flatnonzero(np.maximum.reduceat(levels, data.sets.offsets[:-1]) < np.inf)).size:
        raise InputError(f"{who} would remove every label of row {emptied[0]}. Give its best label the level np.inf.")
    return levels


def _by_entry(given: Any, sets: CandidateSets, what: str) -> np.ndarray:
    wanted = (
        f"It must be a matrix of {len(sets):,} rows × {sets.num_classes:,} classes, or one number for each of the "
        f"{len(sets.values):,} candidates."
    )
    try:
        numbers = np.asarray(given)
    except (TypeError, ValueError, RuntimeError) as error:
        raise InputError(f"{what} is not an array: {cause(error)}. {wanted}") from error
    if numbers.dtype.kind not in "biuf":
        raise InputError(f"{what} is {type(given).__name__}, and not an array of numbers. {wanted}")
    if numbers.shape == (len(sets), sets.num_classes):
        numbers = numbers[sets.rows, sets.values]
    if numbers.shape != sets.values.shape:
        raise InputError(f"{what} has the shape {numbers.shape}. {wanted}")
    if (bad := np.flatnonzero(~np.isfinite(numbers))).size:
        place = f"class {sets.values[bad[0]]} of row {sets.rows[bad[0]]}"
        raise InputError(f"{what} is {numbers[bad[0]]} for {place}. Every candidate needs a finite number.")
    # Unsigned numbers and booleans cannot be negated, which sorting does.
    return numbers.astype(np.int64) if numbers.dtype.kind in "bu" else numbers
