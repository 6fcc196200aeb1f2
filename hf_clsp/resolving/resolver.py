"""Gather the evidence of a training split, and hand it to the model."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
from datasets import Dataset

from hf_clsp.core.beliefs import Beliefs
from hf_clsp.core.columns import EMBEDDING, TRAIN, UNKNOWN_LABEL, unpruned_column
from hf_clsp.core.entries import row_shares
from hf_clsp.core.errors import InputError
from hf_clsp.dataset.label_tables import current_votes, read_checked_labels
from hf_clsp.dataset.tables import Splits, read_embeddings, read_sets
from hf_clsp.embedding.class_names import embed_class_names
from hf_clsp.neighbours.cache import Found, stored_or_new_search
from hf_clsp.neighbours.search import Neighbours, index_for
from hf_clsp.neighbours.settings import default_k
from hf_clsp.resolving.bare_sets import are_single_labels, beliefs_by_class_size
from hf_clsp.resolving.features import Features
from hf_clsp.resolving.majority import as_votes
from hf_clsp.resolving.model import ROUNDS, fit
from hf_clsp.resolving.set_beliefs import taught_beliefs
from hf_clsp.resolving.settings import ResolvingSettings, check_size
from hf_clsp.resolving.shortlist import TINY
from hf_clsp.runtime.progress import progress


@dataclass
class EvidenceUsed:
    """What the beliefs came from, for the provenance."""

    # "votes", "single labels", "sets" or "none".
    labels: str
    features: bool
    class_names: bool
    # Cohen's κ with the votes. At 0 they predict the votes no better than chance.
    features_agreement: float | None = None
    names_agreement: float | None = None


class Resolver:
    """Of splits in the dataset format. It embeds no row. Every process of a launch must make it, for the search."""

    def __init__(
        self,
        splits: Splits,
        settings: ResolvingSettings,
        caches: Iterable[Path] = (),
        neighbours: Neighbours | None = None,
    ) -> None:
        train, self._settings = splits[TRAIN], settings
        self.sets, votes = read_sets(train, unpruned_column(train.column_names)), current_votes(train)
        check_size(len(self.sets), self.sets.num_classes)
        kind = "votes" if votes is not None else "single labels" if are_single_labels(self.sets) else "sets"
        kind = "none" if has_no_votes(train) else kind
        self.votes = as_votes(self.sets) if votes is None else votes
        self.stays_within_sets = settings.within_sets or kind == "sets"

        has_features = EMBEDDING in train.column_names and len(train) > 1
        wording = settings.class_descriptions, settings.class_template
        self._names = embed_class_names(splits, *wording) if has_features else None
        if self._names is None and (any(wording) or needs_names(train)):
            cause = "This data has no labels" if needs_names(train) else "Descriptions or a template were given"
            raise InputError(
                f"{cause}, so the class names must be compared with the rows. That needs texts that hf_clsp embeds "
                "itself (--text-column), or pictures that it embeds with CLIP or SigLIP (--encoder siglip)."
            )
        self.found = None if neighbours is None else Found("", neighbours)
        if has_features:
            self._vectors = read_embeddings(train)
            self.found = self.found or stored_or_new_search(
                self._vectors, default_k(len(train)), settings.index or index_for(len(train)), caches
            )
        self.evidence = EvidenceUsed(kind, self.found is not None, self._names is not None)

    def believe(self, checked: np.ndarray) -> Beliefs:
        """Given the answers that the model may learn from, with -1 where there is none."""
        sets = self.sets
        if self.evidence.labels == "sets":
            within = self._beliefs_within_sets(checked)
        else:
            with progress("Resolving", ROUNDS, unit="rounds") as bar:
                found = fit(self.votes, checked, self._features, self._settings.seed, bar.update)
            self.evidence.features_agreement = found.features_agreement
            self.evidence.names_agreement = found.names_agreement
            if not self.stays_within_sets:
                return found.beliefs
            within = row_shares(sets, found.beliefs.of(sets.rows, sets.values).astype(float) + TINY)
        return Beliefs.from_entries(sets.sizes, sets.values, within, sets.num_classes)

    @cached_property
    def _features(self) -> Features | None:
        if self.found is None:
            return None
        return Features(self._vectors, self.found.neighbours.rows, self._names, self._settings.seed)

    def _beliefs_within_sets(self, checked: np.ndarray) -> np.ndarray:
        if self.found is None:
            return beliefs_by_class_size(self.sets, checked)
        neighbours = self.found.neighbours.rows
        return taught_beliefs(self.sets, self._vectors, neighbours, self._settings.seed, checked, self._names)["belief"]


def has_no_votes(train: Dataset) -> bool:
    return (votes := current_votes(train)) is not None and not len(votes)


def needs_names(train: Dataset) -> bool:
    """Whether the class names are all that tells the classes apart."""
    return has_no_votes(train) and bool(np.all(read_checked_labels(train) == UNKNOWN_LABEL))
