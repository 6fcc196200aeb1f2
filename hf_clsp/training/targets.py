"""What a run learns from: candidate sets, the beliefs that `resolve` left, and a person's answers. Never `label`."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from datasets import Dataset

from hf_clsp.core.beliefs import Beliefs
from hf_clsp.core.candidates import CandidateSets
from hf_clsp.core.columns import CANDIDATES, CHECKED_LABEL, RESOLVED_BELIEFS, RESOLVED_LABEL, TRAIN, UNKNOWN_LABEL
from hf_clsp.core.digests import digest, sets_digest
from hf_clsp.core.errors import InputError, cell
from hf_clsp.dataset.label_tables import is_resolved, read_beliefs
from hf_clsp.training.columns import read_checked_sets, read_class_column, require_classes


@dataclass(frozen=True, eq=False)
class Targets:
    """In a row that a person has checked, the set and the beliefs hold that answer alone."""

    sets: CandidateSets
    is_checked: np.ndarray
    beliefs: Beliefs | None = None
    # `CANDIDATES` where labels stay within the sets, and otherwise the column that gave the beliefs.
    learned_from: str = CANDIDATES

    def take(self, rows: np.ndarray) -> Self:
        beliefs = self.beliefs
        if beliefs is not None:
            beliefs = replace(beliefs, labels=beliefs.labels[rows], values=beliefs.values[rows])
        return replace(self, sets=self.sets.take(rows), is_checked=self.is_checked[rows], beliefs=beliefs)

    def weights(self) -> np.ndarray:
        """Rows × classes, each row summing to 1: the beliefs, or even on the set where none can be used."""
        mask = self.sets.to_mask()
        table = np.zeros(mask.shape, dtype=np.float32)
        if self.beliefs is not None:
            rows, places = np.nonzero(self.beliefs.values)
            table[rows, self.beliefs.labels[rows, places]] = self.beliefs.values[rows, places]
            if self.learned_from == CANDIDATES:
                table *= mask
        np.copyto(table, mask, where=~table.any(axis=1, keepdims=True))
        table /= table.sum(axis=1, keepdims=True)
        return table

    def digest(self) -> str:
        of_sets = sets_digest(self.sets)
        return of_sets if self.beliefs is None else digest(of_sets, self.beliefs.labels, self.beliefs.values)


def set_targets(dataset: Dataset, column: str, classes: list[str], *, with_beliefs: bool = False) -> Targets:
    answers = read_class_column(dataset, CHECKED_LABEL, classes)
    sets = _decided(read_checked_sets(dataset, column, TRAIN, classes), answers)
    return Targets(sets, answers != UNKNOWN_LABEL, _beliefs(dataset, classes, answers) if with_beliefs else None)


def resolved_targets(dataset: Dataset, column: str, classes: list[str]) -> Targets:
    """A resolved label that nobody proposed joins its row's set."""
    targets = set_targets(dataset, column, classes, with_beliefs=True)
    assert targets.beliefs is not None
    sets, rows = targets.sets, np.arange(len(dataset))
    pairs = np.concatenate([sets.rows, rows]), np.concatenate([sets.values, targets.beliefs.best])
    source = RESOLVED_BELIEFS if targets.beliefs.values[:, 1:].any() else RESOLVED_LABEL
    return replace(targets, sets=CandidateSets.from_pairs(*pairs, len(rows), len(classes)), learned_from=source)


def _decided(sets: CandidateSets, answers: np.ndarray) -> CandidateSets:
    if not (answered := np.flatnonzero(answers != UNKNOWN_LABEL)).size:
        return sets
    kept = answers[sets.rows] == UNKNOWN_LABEL
    rows, labels = np.concatenate([sets.rows[kept], answered]), np.concatenate([sets.values[kept], answers[answered]])
    return CandidateSets.from_pairs(rows, labels, len(sets), sets.num_classes)


def _beliefs(dataset: Dataset, classes: list[str], answers: np.ndarray) -> Beliefs:
    """An answer is certain, and so is a resolved label that has no beliefs or was changed by hand."""
    if not is_resolved(dataset):
        raise InputError(
            f"The training data has no {RESOLVED_LABEL!r} to learn from. Run `hf-clsp resolve` first "
            "(hf_clsp.resolve in Python), or train on the candidate sets with a method such as proden."
        )
    labels = np.where(answers == UNKNOWN_LABEL, read_class_column(dataset, RESOLVED_LABEL, classes), answers)
    if (missing := np.flatnonzero(labels == UNKNOWN_LABEL)).size:
        raise InputError(f"{cell(RESOLVED_LABEL, TRAIN, missing[0])} is empty. Resolve the data again.")
    if (stored := read_beliefs(dataset)) is None:
        return Beliefs(labels[:, None], np.ones((len(labels), 1), dtype=np.float32), len(classes))
    names = dataset.info.features[RESOLVED_BELIEFS].feature["label"].names
    require_classes(names, classes, RESOLVED_BELIEFS, TRAIN)
    is_certain = (answers != UNKNOWN_LABEL) | (stored.best != labels) | (stored.values[:, 0] == 0)
    stored.labels[is_certain], stored.values[is_certain] = labels[is_certain, None], 0
    stored.values[is_certain, 0] = 1
    return stored
