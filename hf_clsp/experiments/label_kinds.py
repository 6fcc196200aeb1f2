"""What a comparison trains on: the same rows, with their labels given in different ways."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
from datasets import Dataset

from hf_clsp.core.candidates import CandidateSets
from hf_clsp.core.columns import CANDIDATES, CHECKED_LABEL, ORIGINAL_CANDIDATES, RESOLVED_COLUMNS, TRAIN, UNKNOWN_LABEL
from hf_clsp.core.digests import digest, sets_digest
from hf_clsp.core.errors import listing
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
class LabelKind:
    name: str
    # Which labels it trains on: one of the names above, or `RESOLVED`.
    origin: str
    config: str
    # Breaks the majority's ties.
    seed: int
    # The name of the kind that it is tested against: the original sets of the same rows.
    baseline: str | None = None

    def sets(self, train: Dataset) -> CandidateSets:
        if self.origin in (ORIGINAL, PRUNED):
            return read_sets(train, ORIGINAL_CANDIDATES if self.origin == ORIGINAL else CANDIDATES)
        classes = class_names(train, CANDIDATES) or []
        if self.origin == RESOLVED:
            beliefs = resolved_targets(train, CANDIDATES, classes).beliefs
            assert beliefs is not None
            labels = beliefs.best
        elif self.origin == MAJORITY:
            votes = current_votes(train)
            assert votes is not None
            labels = majority_labels(votes, self.seed)
        else:
            labels = read_labels(train)
        return CandidateSets.from_sizes(np.ones_like(labels), labels, len(classes))

    def run(self, train: Dataset, plan: Plan) -> tuple[Dataset, Plan]:
        """The rows and the plan to train with. Only the default method can learn from beliefs; others get the label."""
        if self.origin == RESOLVED and plan.has_default_method:
            return train, plan.with_resolved_method()
        column = sets_column(CANDIDATES, self.sets(train), class_names(train, CANDIDATES) or [])
        unused = [*RESOLVED_COLUMNS, *[CHECKED_LABEL] * (self.origin == TRUE_LABELS)]
        return with_columns(without_columns(train, *unused), column), plan


def is_pruned(train: Dataset) -> bool:
    return not np.array_equal(read_sets(train, CANDIDATES).values, read_sets(train, ORIGINAL_CANDIDATES).values)


def find_label_kinds(configs: Mapping[str, Splits], plan: Plan, *, skip_true_labels: bool) -> list[LabelKind]:
    def kinds(origin: str, names: list[str]) -> list[LabelKind]:
        return [LabelKind(origin, origin, name, plan.settings["seed"]) for name in names]

    trains = {name: splits[TRAIN] for name, splits in configs.items()}
    pruned = [name for name, train in trains.items() if is_pruned(train)]
    resolved = [name for name, train in trains.items() if is_resolved(train)]
    if not pruned and not resolved:
        logger.info("The data is neither pruned nor resolved, so its labels are compared as they came.")
    elif unchanged := [name for name in trains if name not in (*pruned, *resolved)]:
        logger.info(f"No label has been pruned from {listing(unchanged)}, so only its original sets are compared.")
    voted = [name for name, train in trains.items() if current_votes(train) is not None]
    labelled = [name for name, train in trains.items() if (read_labels(train) != UNKNOWN_LABEL).all()]
    taken = (ORIGINAL, MAJORITY, RESOLVED, TRUE_LABELS)
    originals = _shared(kinds(ORIGINAL, list(trains)), configs, plan)
    others = [
        *(
            replace(kind, name=f"config {kind.config}" if kind.config in taken else kind.config)
            for kind in kinds(PRUNED, pruned)
        ),
        *_shared(kinds(MAJORITY, voted), configs, plan).values(),
        *_shared(kinds(RESOLVED, resolved), configs, plan).values(),
        *_shared(kinds(TRUE_LABELS, [] if skip_true_labels else labelled), configs, plan).values(),
    ]
    tested = [replace(kind, baseline=originals[kind.config].name) for kind in others]
    return list(dict.fromkeys([*originals.values(), *tested]))


def _shared(kinds: list[LabelKind], configs: Mapping[str, Splits], plan: Plan) -> dict[str, LabelKind]:
    """Each config's kind. They share one where its labels, the model's inputs and the true labels are all the same."""

    def content(kind: LabelKind) -> list[object]:
        train = configs[kind.config][TRAIN]
        column, beliefs = input_column(train, plan), read_beliefs(train) if kind.origin == RESOLVED else None
        read = [(arrow_column(rows, column), digest(read_labels(rows))) for rows in configs[kind.config].values()]
        answers = None if kind.origin == TRUE_LABELS else read_checked_labels(train)
        return [sets_digest(kind.sets(train)), digest(answers, beliefs and beliefs.values), *read]

    if len(kinds) < 2:
        return {kind.config: kind for kind in kinds}
    contents = [content(kind) for kind in kinds]
    firsts = {kind.config: kinds[contents.index(each)] for kind, each in zip(kinds, contents, strict=True)}
    if len(set(firsts.values())) == 1:
        return firsts
    return {config: replace(kind, name=f"{kind.name} ({kind.config})") for config, kind in firsts.items()}
