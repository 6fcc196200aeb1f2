"""Gather what report.html shows."""

from typing import Any

import numpy as np
from datasets import Dataset

from hf_clsp.core.columns import CANDIDATES, ORIGINAL_CANDIDATES
from hf_clsp.plumbing.tables import class_names, read_embeddings, read_sets
from hf_clsp.pruning.curve import trade_off
from hf_clsp.pruning.evidence import Evidence
from hf_clsp.pruning.settings import PruningSettings
from hf_clsp.reporting.checks import duplicates
from hf_clsp.reporting.report import CloseCall, Insights, report_page
from hf_clsp.workflows.audit import audit_of
from hf_clsp.workflows.explain import Explainer

_CURVE_STEPS = 100
_CLOSE_CALLS, _NEIGHBOURS_SHOWN = 8, 5
_PICTURE_SIZE, _MOST_CHARACTERS = 128, 200


def build_report(train: Dataset, facts: dict[str, Any], evidence: Evidence | None) -> str:
    before, after = read_sets(train, ORIGINAL_CANDIDATES), read_sets(train, CANDIDATES)
    insights = _insights(train, facts, evidence) if evidence else None
    return report_page(before, after, class_names(train, CANDIDATES) or [], facts, insights)


def _insights(train: Dataset, facts: dict[str, Any], evidence: Evidence) -> Insights:
    ladder, cut = evidence.ladder(facts["settings"]["ties"]), facts["metrics"]["labels_removed"]
    cuts = np.union1d(ladder.steps(_CURVE_STEPS), [cut])
    curve = trade_off(ladder, cuts, evidence.scores.values, audit_of(train))

    explainer, close_calls = Explainer(train, evidence, PruningSettings.from_stored(facts["settings"])), []
    for row in _closest_rows(evidence, ladder.order[:cut]):
        shown = [row, *evidence.neighbours[row, :_NEIGHBOURS_SHOWN].tolist()]
        previews = explainer.previews.of(shown, picture_size=_PICTURE_SIZE, most_characters=_MOST_CHARACTERS)
        close_calls.append(CloseCall(explainer.explain(row, most_neighbours=_NEIGHBOURS_SHOWN), previews))

    nearest = evidence.neighbours[:, 0]
    copies, conflicts = duplicates(evidence.sets, read_embeddings(train), nearest)
    chosen, pairs = curve[int(np.searchsorted(cuts, cut))], np.column_stack([copies, nearest[copies]])
    return Insights(curve, chosen, close_calls, evidence.predictability, pairs, conflicts)


def _closest_rows(evidence: Evidence, removed: np.ndarray) -> list[int]:
    """The rows that lost the best supported labels."""
    best_lost = np.full(len(evidence.sets), -np.inf)
    np.maximum.at(best_lost, evidence.sets.rows[removed], evidence.scores.values[removed].astype(float))
    rows = np.argsort(-best_lost, kind="stable")[:_CLOSE_CALLS]
    return rows[best_lost[rows] > -np.inf].tolist()
