"""Gather what report.html shows."""

from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

import numpy as np
from datasets import Dataset

from hf_clsp.core.columns import CANDIDATES, ORIGINAL_CANDIDATES
from hf_clsp.core.provenance import PruningStep
from hf_clsp.core.votes import Votes, VoteSummary
from hf_clsp.core.wording import sources_in_words
from hf_clsp.dataset.answer_columns import Answers
from hf_clsp.dataset.label_tables import read_checked_labels
from hf_clsp.dataset.previews import Previews, previews_of
from hf_clsp.dataset.tables import class_names, read_embeddings, read_labels, read_sets
from hf_clsp.pruning.clsp import down_votes
from hf_clsp.pruning.curve import trade_off
from hf_clsp.pruning.evidence import Evidence
from hf_clsp.pruning.scoring import audit_of
from hf_clsp.pruning.settings import PruningSettings
from hf_clsp.reporting.checks import duplicates
from hf_clsp.reporting.explain import Explainer
from hf_clsp.reporting.pruned_rows import doubtful_removals, lonely_rows, overruled_rows, voters_after_pruning
from hf_clsp.reporting.pruning_report import Insights, PruningReport
from hf_clsp.reporting.report import CloseCall, Findings, RowList, report_page
from hf_clsp.reporting.resolution_report import ResolutionReport
from hf_clsp.reporting.resolved import Resolution
from hf_clsp.reporting.row_lists import RowLister
from hf_clsp.reporting.vote_caveats import vote_caveats

_CURVE_STEPS = 100
_CLOSE_CALLS, _NEIGHBOURS_SHOWN, _NEIGHBOURS_ASKED = 8, 5, 10
_PICTURE_SIZE, _MOST_CHARACTERS = 128, 200


def build_report(
    train: Dataset,
    config_name: str,
    facts: Mapping[str, Any],
    votes: Votes | None,
    evidence: Evidence | None,
    resolution: Resolution | None,
) -> str:
    """Of data that is pruned, resolved or both. `facts` are what the config's metrics.json will hold."""
    provenance, names = facts["provenance"], class_names(train, CANDIDATES) or []
    sets, kind = read_sets(train, ORIGINAL_CANDIDATES), resolution.kind if resolution else None
    lister = RowLister(previews_of(train), names, sets, votes, read_labels(train), kind)
    parts, titles = [], []
    if resolution:
        parts.append(_of_resolution(lister, resolution, edited=provenance.get("resolving", {}).get("edited", False)))
        titles.append("Resolved labels")
    if step := provenance.get("pruning"):
        parts.append(_of_pruning(train, lister, facts["metrics"], step, evidence, is_resolved=bool(resolution)))
        titles.append("pruned sets" if resolution else "Pruned sets")
    if facts["votes"] and kind not in ("single labels", "none"):
        summary = VoteSummary(**facts["votes"])
        parts.insert(1, Findings(summary.sentences(), caveats=vote_caveats(summary, len(train))))
    return report_page(" and ".join(titles), provenance.get("source", {}).get("name"), config_name, parts)


def _of_resolution(lister: RowLister, resolution: Resolution, *, edited: bool) -> Findings:
    return ResolutionReport(
        lister,
        resolution.labels,
        resolution.confidences,
        resolution.beliefs,
        resolution.leaders.sizes > 0,
        resolution.overruled,
        resolution.outside,
        is_checked=read_checked_labels(resolution.train) == resolution.labels,
        has_sheet_answers=bool(Answers.of_sheets(resolution.train).given.any()),
        metrics=resolution.metrics,
        voters=[asdict(voter) for voter in resolution.voters],
        kind=resolution.kind,
        sources=sources_in_words(resolution.evidence, resolution.calibration.checked_rows),
        calibration_lines=resolution.calibration.lines(resolution.kind),
        warnings=resolution.warnings,
        edited=edited,
    ).findings()


def _of_pruning(
    train: Dataset,
    lister: RowLister,
    metrics: dict[str, Any],
    step: PruningStep,
    evidence: Evidence | None,
    *,
    is_resolved: bool,
) -> Findings:
    after, votes = read_sets(train, CANDIDATES), lister.votes
    settings = PruningSettings.from_stored(step["settings"])
    insights = _insights(train, metrics["labels_removed"], settings, evidence) if evidence else None
    report = PruningReport(
        lister.sets, after, lister.names, metrics, step, insights, Answers.of(train), votes is not None, is_resolved
    )
    # Resolving has its own lists of rows and of voters.
    if is_resolved:
        return report.findings([], [], [], [])
    row_lists, close_calls = [overruled_rows(lister, votes, after)] if votes else [], []
    if evidence:
        row_lists += _lonely(lister, evidence.neighbours[:, :_NEIGHBOURS_ASKED])
        explainer = Explainer(train, evidence, settings, lister.previews)
        closest = _closest_rows(evidence, np.flatnonzero(~explainer.kept))
        if lister.previews.image_column or lister.previews.text_column:
            close_calls = [_close_call(row, explainer, lister.previews) for row in closest.tolist()]
        elif closest.size:
            row_lists.append(doubtful_removals(lister, closest, after))
    return report.findings(row_lists, close_calls, *(voters_after_pruning(votes, after) if votes else ([], [])))


def _insights(train: Dataset, cut: int, settings: PruningSettings, evidence: Evidence) -> Insights:
    ladder = evidence.ladder(settings.ties)
    # Scores that were found again may have fewer labels to remove than the stored ones had.
    cut = min(cut, len(ladder.order))
    cuts = np.union1d(ladder.steps(_CURVE_STEPS), [cut])
    curve = trade_off(evidence, ladder, cuts, audit_of(train))
    nearest = evidence.neighbours[:, 0]
    copies, conflicts = duplicates(evidence.sets, read_embeddings(train), nearest)
    chosen, pairs = curve[int(np.searchsorted(cuts, cut))], np.column_stack([copies, nearest[copies]])
    return Insights(curve, chosen, evidence.predictability, pairs, conflicts)


def _lonely(lister: RowLister, nearest: np.ndarray) -> list[RowList]:
    if (asked := nearest.shape[1]) < _NEIGHBOURS_SHOWN:
        return []
    fewest_against = np.minimum.reduceat(down_votes(lister.sets, nearest), lister.sets.offsets[:-1])
    rows = np.flatnonzero(fewest_against == asked)
    return [lonely_rows(lister, rows, nearest)] if rows.size else []


def _close_call(row: int, explainer: Explainer, previews: Previews) -> CloseCall:
    explanation = explainer.explain(row, most_neighbours=_NEIGHBOURS_SHOWN)
    shown = [row, *(neighbour["row"] for neighbour in explanation.neighbours)]
    return CloseCall(explanation, previews.of(shown, picture_size=_PICTURE_SIZE, most_characters=_MOST_CHARACTERS))


def _closest_rows(evidence: Evidence, removed: np.ndarray) -> np.ndarray:
    """The rows that lost the labels with the highest scores."""
    best_lost = np.full(len(evidence.sets), -np.inf)
    np.maximum.at(best_lost, evidence.sets.rows[removed], evidence.scores.values[removed].astype(float))
    rows = np.argsort(-best_lost, kind="stable")[:_CLOSE_CALLS]
    return rows[best_lost[rows] > -np.inf]
