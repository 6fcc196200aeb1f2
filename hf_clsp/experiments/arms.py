"""The arms of a comparison: the same rows, with their labels given in different ways."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
from datasets import Dataset

from hf_clsp.core.candidates import CandidateSets
from hf_clsp.core.columns import CANDIDATES, CHECKED_LABEL, ORIGINAL_CANDIDATES, RESOLVED_COLUMNS, TRAIN, UNKNOWN_LABEL
from hf_clsp.core.digests import digest, sets_digest
from hf_clsp.core.errors import InputError, listing
from hf_clsp.core.methods import RESOLVED
from hf_clsp.dataset.label_tables import current_votes, is_resolved, read_beliefs, read_checked_labels
from hf_clsp.dataset.tables import (
    Splits,
    arrow_column,
    class_names,
    read_labels,
    read_sets,
    sets_column,
    with_columns,
    without_columns,
)
from hf_clsp.resolving.majority import majority_labels
from hf_clsp.runtime.messages import logger
from hf_clsp.training.plan import Plan
from hf_clsp.training.targets import resolved_targets
from hf_clsp.training.train import input_column

ORIGINAL, PRUNED, MAJORITY, TRUE_LABELS = "original", "pruned", "majority", "true labels"


@dataclass(frozen=True)
class Arm:
    name: str
    # Which labels it trains on: one of the names above, or `RESOLVED`.
    kind: str
    config: str
    # Breaks the majority's ties.
    seed: int

    def sets(self, train: Dataset) -> CandidateSets:
        if self.kind in (ORIGINAL, PRUNED):
            return read_sets(train, ORIGINAL_CANDIDATES if self.kind == ORIGINAL else CANDIDATES)
        classes = class_names(train, CANDIDATES) or []
        if self.kind == RESOLVED:
            beliefs = resolved_targets(train, CANDIDATES, classes).beliefs
            assert beliefs is not None
            labels = beliefs.best
        elif self.kind == MAJORITY:
            votes = current_votes(train)
            assert votes is not None
            labels = majority_labels(votes, self.seed)
        else:
            labels = read_labels(train)
        return CandidateSets.from_sizes(np.ones_like(labels), labels, len(classes))

    def run(self, train: Dataset, plan: Plan) -> tuple[Dataset, Plan]:
        """The rows and the plan to train with. Only the default method can learn from beliefs; others get the label."""
        if self.kind == RESOLVED and plan.has_default_method:
            return train, plan.with_resolved_method()
        column = sets_column(CANDIDATES, self.sets(train), class_names(train, CANDIDATES) or [])
        unused = [*RESOLVED_COLUMNS, *[CHECKED_LABEL] * (self.kind == TRUE_LABELS)]
        return with_columns(without_columns(train, *unused), column), plan


def is_pruned(train: Dataset) -> bool:
    return not np.array_equal(read_sets(train, CANDIDATES).values, read_sets(train, ORIGINAL_CANDIDATES).values)


def find_arms(configs: Mapping[str, Splits], plan: Plan, *, skip_true_labels: bool) -> list[Arm]:
    def arms(kind: str, names: list[str]) -> list[Arm]:
        return [Arm(kind, kind, name, plan.settings["seed"]) for name in names]

    trains = {name: splits[TRAIN] for name, splits in configs.items()}
    pruned = [name for name, train in trains.items() if is_pruned(train)]
    resolved = [name for name, train in trains.items() if is_resolved(train)]
    if not pruned and not resolved:
        raise InputError(
            "No label has been pruned from these sets and they are not resolved, so there is nothing to compare. "
            "Prune or resolve them first."
        )
    if unchanged := [name for name in trains if name not in (*pruned, *resolved)]:
        logger.info(f"No label has been pruned from {listing(unchanged)}, so it has no arm besides the original sets.")
    voted = [name for name, train in trains.items() if current_votes(train) is not None]
    labelled = [name for name, train in trains.items() if (read_labels(train) != UNKNOWN_LABEL).all()]
    taken = (ORIGINAL, MAJORITY, RESOLVED, TRUE_LABELS)
    return [
        *_distinct(arms(ORIGINAL, list(trains)), configs, plan),
        *(
            replace(arm, name=f"config {arm.config}" if arm.config in taken else arm.config)
            for arm in arms(PRUNED, pruned)
        ),
        *_distinct(arms(MAJORITY, voted), configs, plan),
        *_distinct(arms(RESOLVED, resolved), configs, plan),
        *_distinct(arms(TRUE_LABELS, [] if skip_true_labels else labelled), configs, plan),
    ]


def _distinct(arms: list[Arm], configs: Mapping[str, Splits], plan: Plan) -> list[Arm]:
    """Configs share an arm where its labels, the model's inputs and the true labels are all the same."""

    def content(arm: Arm) -> list[object]:
        train = configs[arm.config][TRAIN]
        column, beliefs = input_column(train, plan), read_beliefs(train) if arm.kind == RESOLVED else None
        read = [(arrow_column(rows, column), digest(read_labels(rows))) for rows in configs[arm.config].values()]
        answers = None if arm.kind == TRUE_LABELS else read_checked_labels(train)
        return [sets_digest(arm.sets(train)), digest(answers, beliefs and beliefs.values), *read]

    distinct: list[Arm] = []
    for arm in arms:
        if not any(content(arm) == content(other) for other in distinct):
            distinct.append(arm)
    return distinct if len(distinct) == 1 else [replace(arm, name=f"{arm.name} ({arm.config})") for arm in distinct]
