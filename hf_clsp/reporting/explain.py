"""Explain the rows of a pruning, fresh or stored, and those of stored resolved labels."""

from dataclasses import replace
from functools import cached_property
from pathlib import Path

import numpy as np
from datasets import Dataset

from hf_clsp.core.columns import CANDIDATES, EMBEDDING, TRAIN, UNKNOWN_LABEL
from hf_clsp.core.errors import InputError, require_whole_number
from hf_clsp.core.provenance import PruningStep
from hf_clsp.core.vectors import normalise
from hf_clsp.dataset.label_tables import is_resolved
from hf_clsp.dataset.previews import Previews, previews_of
from hf_clsp.dataset.provenance import checked_provenance
from hf_clsp.dataset.tables import arrow_cell, class_names, read_labels, read_sets
from hf_clsp.neighbours.cache import caches_in
from hf_clsp.pruning.evidence import Evidence
from hf_clsp.pruning.scoring import is_absent, new_evidence, stored_evidence
from hf_clsp.pruning.settings import PruningSettings, pruning_settings
from hf_clsp.reporting.explanation import Explanation
from hf_clsp.reporting.resolution import LabelExplanation
from hf_clsp.reporting.resolved import read_resolution
from hf_clsp.runtime.messages import logger
from hf_clsp.sources.load import load

_MOST_CHARACTERS = 120


class Explainer:
    """What was kept is read from the data itself, so an explanation can never contradict it."""

    def __init__(
        self, train: Dataset, evidence: Evidence, settings: PruningSettings, previews: Previews | None = None
    ) -> None:
        self._train, self._evidence, self._settings = train, evidence, settings
        self._names = class_names(train, CANDIDATES) or []
        self._previews = previews or previews_of(train)

    @cached_property
    def kept(self) -> np.ndarray:
        """For each original entry."""
        before, after = self._evidence.sets, read_sets(self._train, CANDIDATES)
        width, kept = before.num_classes, np.zeros(len(before.values), dtype=bool)
        kept[np.searchsorted(before.rows * width + before.values, after.rows * width + after.values)] = True
        return kept

    def explain(self, row: int, *, most_neighbours: int | None = None) -> Explanation:
        evidence, sets = self._evidence, self._evidence.sets
        row = require_row(row, len(sets))
        entries = sets.entries_of(np.array([row]))
        entries = entries[np.lexsort((~self.kept[entries], -evidence.scores.values[entries]))]
        verdict = evidence.scorer.explain(evidence.data, evidence.scores, self.kept, entries, self._settings)
        held_by = np.bincount(sets.take(evidence.neighbours[row]).values, minlength=sets.num_classes)
        candidates = [
            {"class": self._names[sets.values[entry]], "kept": bool(self.kept[entry])}
            | {"reason": reason, "held_by": int(held_by[sets.values[entry]])}
            | {name: scores[entry].item() for name, scores in evidence.named_scores.items()}
            for entry, reason in zip(entries, verdict.reasons, strict=True)
        ]
        rows = [row, *evidence.neighbours[row, :most_neighbours].tolist()]
        unit = normalise(np.array([arrow_cell(self._train, EMBEDDING, each)[0].as_py() for each in rows]))
        texts = [shown.text for shown in self._previews.of(rows, picture_size=None, most_characters=_MOST_CHARACTERS)]
        neighbours = [
            {"row": each, "similarity": float(similarity), "text": text}
            | {"candidates": [self._names[label] for label in sets.take(np.array([each])).values]}
            for each, similarity, text in zip(rows[1:], unit[1:] @ unit[0], texts[1:], strict=True)
        ]
        label = None if (truth := read_labels(self._train)[row]) == UNKNOWN_LABEL else self._names[truth]
        return Explanation(
            row, self._settings.method, label, texts[0], verdict.cut, candidates, neighbours, verdict.rule
        )


def explain_stored(
    source: str, config_name: str | None, row: int, method: str | None = None
) -> dict[str, Explanation | LabelExplanation]:
    """From a dataset folder or its Hub id, by step: `pruning`, `resolving` or both. The later step comes first."""
    train = load(source, config_name)[TRAIN]
    require_row(row, len(train))
    provenance = checked_provenance({TRAIN: train})
    found: dict[str, Explanation | LabelExplanation] = {}
    if is_resolved(train):
        found["resolving"] = read_resolution(train).explain(row, previews_of(train))
    if "pruning" not in provenance or EMBEDDING not in train.column_names:
        if found:
            return found
        raise InputError(
            f"{source} holds no pruning to explain, and no resolved labels. Give a folder that `hf-clsp prune` or "
            "`hf-clsp resolve` wrote."
        )
    step, caches = provenance["pruning"], caches_in(Path(source).expanduser())
    later_steps = list(provenance)[list(provenance).index("pruning") :]
    if not found or method is not None or not ("resolving" in later_steps or step.get("edited")):
        return {"pruning": _explainer_of(train, step, source, caches, method).explain(row), **found}
    # An earlier pruning is not worth a new search.
    settings = PruningSettings.from_stored(step["settings"])
    if not step.get("edited") and (stored := stored_evidence(train, step, settings, caches)):
        found["pruning"] = Explainer(train, stored[0], settings).explain(row)
    return found


def _explainer_of(train: Dataset, step: PruningStep, source: str, caches: list[Path], method: str | None) -> Explainer:
    """Neighbours and scores that are not in a cache are found again."""
    if step.get("edited"):
        raise InputError(f"The rows, sets or embeddings of {source} were changed after pruning. Prune it again first.")
    settings = PruningSettings.from_stored(step["settings"])
    if method is not None:
        if (named := pruning_settings(method=method)).method != settings.method:
            raise InputError(f"{source} was pruned with {settings.traits.title}, not with {named.traits.title}.")
        settings = replace(settings, scorer=named.scorer)
    if stored := stored_evidence(train, step, settings, caches):
        return Explainer(train, stored[0], settings)
    if is_absent(settings):
        raise InputError(
            f"{source} was pruned with {settings.traits.title}, and its scores are not stored with it. hf_clsp never "
            "runs code that a dataset names. If you have that code and trust it, name it with --method module:Class."
        )
    explainer = Explainer(train, evidence := new_evidence(train, step, settings, caches)[0], settings)
    if differing := int(np.sum(evidence.ladder(settings.ties).kept(int(np.sum(~explainer.kept))) != explainer.kept)):
        logger.warning(
            f"The new scores would decide {differing:,} of {len(explainer.kept):,} candidates differently. That can "
            "happen after new answers, or on another machine or release. What was kept is shown as it is stored."
        )
    return explainer


def require_row(row: int, num_rows: int) -> int:
    return require_whole_number("The row", row, least=0, most=num_rows - 1)
