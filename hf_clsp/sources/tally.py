"""From spelled labels to the one table of votes, and from there to the sets."""

from collections import Counter
from dataclasses import replace

import numpy as np

from hf_clsp.core.candidates import MOST_CANDIDATES, CandidateSets
from hf_clsp.core.columns import TRAIN, UNKNOWN_LABEL
from hf_clsp.core.errors import InputError, cell
from hf_clsp.core.votes import NO_VOTER, Votes
from hf_clsp.sources.classes import Classes
from hf_clsp.sources.labels import Labels


def votes_of(parts: list[Labels], num_rows: int, classes: Classes, skipped: Counter[str] | None) -> Votes:
    """Labels outside the classes are an error, or else are counted in `skipped`."""
    voter_of: dict[str, int] = {}
    arrays = [(np.empty(0, np.int32), np.empty(0, np.int32), np.empty(0, np.int64), np.empty(0))]
    for part in parts:
        labels = classes.numbers_of(part, skipped)
        # The last place serves `NO_VOTER`.
        known = np.array([*(voter_of.setdefault(name, len(voter_of)) for name in part.voter_names), NO_VOTER], np.int32)
        voters = np.full(len(labels), NO_VOTER, np.int32) if part.voters is None else known[part.voters]
        arrays.append((part.rows, voters, labels, np.full(len(labels), np.nan) if part.scores is None else part.scores))
    rows, voters, labels, scores = map(np.concatenate, zip(*arrays, strict=True))
    votes = Votes(rows, voters, labels, scores, tuple(voter_of), num_rows, len(classes.names))
    if (labels == UNKNOWN_LABEL).any():
        votes = votes.keep(labels != UNKNOWN_LABEL)
    return votes.keep(np.argsort(votes.rows, kind="stable")) if (np.diff(votes.rows) < 0).any() else votes


def for_storage(votes: Votes) -> Votes:
    """Scores stay in double precision until they are cut, so that a threshold means what it says."""
    return replace(votes, scores=votes.scores.astype(np.float32))


def voted_sets(votes: Votes) -> CandidateSets:
    """A row without a vote has an empty set."""
    return CandidateSets.from_pairs(votes.rows, votes.labels, votes.num_rows, votes.num_classes)


def all_but(sets: CandidateSets) -> CandidateSets:
    _require_room(len(sets) * sets.num_classes)
    return CandidateSets.from_mask(~sets.to_mask())


def refuse_empty_sets(sets: CandidateSets, column: str, *, is_ruled_out: bool = False) -> None:
    if (empty := np.flatnonzero(sets.sizes == 0)).size:
        others = f" (and {len(empty) - 1:,} more rows)" if len(empty) > 1 else ""
        problem = "rules out every class" if is_ruled_out else "has an empty candidate set"
        raise InputError(
            f"{cell(column, TRAIN, empty[0])}{others} {problem}. If nothing is known about the row, make every class "
            "a candidate. If it holds totals, units or a note, delete it."
        )


def filled(sets: CandidateSets, truth: np.ndarray | None) -> CandidateSets:
    """A row without a set gets its true label, which only held-out splits may offer, or else every class."""
    if not (empty := sets.sizes == 0).any():
        return sets
    truth = np.full(len(sets), UNKNOWN_LABEL) if truth is None else truth
    known, unknown = np.flatnonzero(empty & (truth >= 0)), np.flatnonzero(empty & (truth < 0))
    _require_room(len(unknown) * sets.num_classes)
    return CandidateSets.from_pairs(
        np.concatenate([sets.rows, known, np.repeat(unknown, sets.num_classes)]),
        np.concatenate([sets.values, truth[known], np.tile(np.arange(sets.num_classes), len(unknown))]),
        len(sets),
        sets.num_classes,
    )


def one_label_each(labels: Labels | None, num_rows: int, classes: Classes) -> np.ndarray:
    """For true labels and a person's answers, on which the rows of one item must agree."""
    result = np.full(num_rows, UNKNOWN_LABEL)
    if labels is None:
        return result
    numbers = classes.numbers_of(labels)
    given = np.flatnonzero(numbers != UNKNOWN_LABEL)
    result[labels.rows[given[::-1]]] = numbers[given[::-1]]
    if labels.origins is not None and (clash := given[result[labels.rows[given]] != numbers[given]]).size:
        place = cell(labels.column, labels.split, labels.origins[clash[0]])
        raise InputError(f"{place} gives its item another true label than an earlier row. Correct one of them.")
    return result


def _require_room(labels: int) -> None:
    if labels > MOST_CANDIDATES:
        raise InputError(
            f"The sets would hold {labels:,} labels, and the limit is {MOST_CANDIDATES:,}. Take fewer rows."
        )
