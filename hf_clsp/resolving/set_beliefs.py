"""The adaptive method's score: how far three models together believe each candidate."""

from dataclasses import replace

import numpy as np

from hf_clsp.core.candidates import CandidateSets
from hf_clsp.core.columns import UNKNOWN_LABEL
from hf_clsp.core.entries import class_totals, row_best, row_shares
from hf_clsp.core.seeds import random_stream
from hf_clsp.core.vectors import Matrix
from hf_clsp.neighbours.graph import ROUNDS, Graph, graph_beliefs
from hf_clsp.pruning.scorer import ABOVE_THE_CUT, Scorer, Scores, ScoringInput, Verdict
from hf_clsp.pruning.settings import PruningSettings
from hf_clsp.resolving.probes import SOFTMAX_STEPS, class_mean_beliefs, probe_features, softmax_beliefs
from hf_clsp.runtime.progress import progress

# The linear models are too sure of themselves, so neither may rule out a label alone.
_FLOOR = 0.05
# A class is rare below this part of the mean size. Its beliefs are too low, and each lost label costs it more, so
# they are multiplied by this power of how much rarer it is.
_RARE, _SPARING = 2 / 3, 6


class Adaptive(Scorer):
    score_name = "belief"

    def score(self, data: ScoringInput) -> Scores:
        parts = taught_beliefs(data.sets, data.vectors, data.neighbours, data.seed, data.answers)
        return Scores(parts.pop("belief"), parts)

    def order(self, data: ScoringInput, scores: Scores, tie_order: np.ndarray | None) -> np.ndarray:
        """A rare class needs a lower belief to lose a label. Each row keeps its best."""
        sets, values = data.sets, scores.values.astype(float)
        sizes = class_totals(sets, values)
        rarity = np.clip(_RARE * sizes.sum() / np.count_nonzero(sizes) / np.maximum(sizes, 1e-30), 1, 1e30) ** _SPARING
        levels = np.where(values < row_best(sets, values), values * rarity[sets.values], 2 * rarity.max())
        return super().order(data, replace(scores, values=levels), tie_order)

    def explain(
        self, data: ScoringInput, scores: Scores, kept: np.ndarray, entries: np.ndarray, settings: PruningSettings
    ) -> Verdict:
        verdict = super().explain(data, scores, kept, entries, settings)
        if (cut := verdict.cut["belief"]) is None:
            return verdict
        reasons = [
            "its class is rare" if reason == ABOVE_THE_CUT and scores.values[entry] <= cut else reason
            for entry, reason in zip(entries, verdict.reasons, strict=True)
        ]
        return replace(verdict, rule=f"{verdict.rule} Rare classes were spared.", reasons=reasons)


def taught_beliefs(
    sets: CandidateSets, vectors: Matrix, neighbours: np.ndarray, seed: int, answers: np.ndarray
) -> dict[str, np.ndarray]:
    """`beliefs`, learnt with each answer as the only label of its row. A set that lacks its answer stays even."""
    if not (answered := np.flatnonzero(answers != UNKNOWN_LABEL)).size:
        return beliefs(sets, vectors, neighbours, seed)
    is_open = (answers == UNKNOWN_LABEL)[sets.rows]
    rows, labels = np.append(sets.rows[is_open], answered), np.append(sets.values[is_open], answers[answered])
    taught = CandidateSets.from_pairs(rows, labels, len(sets), sets.num_classes)
    is_believed = (sets.values == answers[sets.rows]) | ~sets.holds(answers)[sets.rows]
    settled = row_shares(sets, is_believed.astype(float))
    found = {}
    for name, learnt in beliefs(taught, vectors, neighbours, seed).items():
        found[name] = settled.copy()
        found[name][is_open] = learnt[(answers == UNKNOWN_LABEL)[taught.rows]]
    return found


def beliefs(sets: CandidateSets, vectors: Matrix, neighbours: np.ndarray, seed: int) -> dict[str, np.ndarray]:
    """For each entry its `belief`, and the three that it is the product of. Each sums to 1 within a row."""
    sets, rng = without_unused_classes(sets), random_stream(seed, "probes")
    with progress("Scoring candidates", ROUNDS + SOFTMAX_STEPS, unit="steps") as bar:
        graph = graph_beliefs(sets, Graph(neighbours), tick=bar.update)
        features = probe_features(vectors, rng)
        class_means = class_mean_beliefs(sets, features, graph)
        softmax = softmax_beliefs(sets, features, rng, bar.update)
    belief = np.empty_like(graph)
    for _, entries, part in sets.parts():
        floored = class_means[entries] + _FLOOR / part.sizes[part.rows]
        belief[entries] = row_shares(part, graph[entries] * floored * (softmax[entries] + _FLOOR))
    return {"belief": belief, "graph": graph, "class_means": class_means, "softmax": softmax}


def without_unused_classes(sets: CandidateSets) -> CandidateSets:
    """The same entries, renumbered, so that a class which no set holds changes nothing and costs nothing."""
    is_used = np.bincount(sets.values, minlength=sets.num_classes) > 0
    if is_used.all():
        return sets
    return CandidateSets(sets.offsets, (np.cumsum(is_used) - 1)[sets.values], int(is_used.sum()))
