"""How far three models together believe each candidate of bare sets. It is the adaptive method's score."""

import numpy as np

from hf_clsp.core.candidates import CandidateSets
from hf_clsp.core.columns import UNKNOWN_LABEL
from hf_clsp.core.entries import row_shares
from hf_clsp.core.seeds import random_stream
from hf_clsp.core.vectors import Matrix
from hf_clsp.neighbours.graph import ROUNDS, Graph, graph_beliefs
from hf_clsp.resolving.names import names_within_sets
from hf_clsp.resolving.probes import SOFTMAX_STEPS, class_mean_beliefs, probe_features, softmax_beliefs
from hf_clsp.resolving.shortlist import TINY
from hf_clsp.runtime.progress import progress

# The linear models are too sure of themselves, so neither may rule out a label alone.
_FLOOR = 0.05


def taught_beliefs(
    sets: CandidateSets,
    vectors: Matrix,
    neighbours: np.ndarray,
    seed: int,
    answers: np.ndarray,
    class_vectors: np.ndarray | None = None,
) -> dict[str, np.ndarray]:
    """`beliefs`, learnt with each answer as the only label of its row. A set that lacks its answer stays even."""
    if not (answered := np.flatnonzero(answers != UNKNOWN_LABEL)).size:
        return beliefs(sets, vectors, neighbours, seed, class_vectors)
    is_open = (answers == UNKNOWN_LABEL)[sets.rows]
    rows, labels = np.append(sets.rows[is_open], answered), np.append(sets.values[is_open], answers[answered])
    taught = CandidateSets.from_pairs(rows, labels, len(sets), sets.num_classes)
    is_believed = (sets.values == answers[sets.rows]) | ~sets.holds(answers)[sets.rows]
    settled = row_shares(sets, is_believed.astype(float))
    found = {}
    for name, learnt in beliefs(taught, vectors, neighbours, seed, class_vectors).items():
        found[name] = settled.copy()
        found[name][is_open] = learnt[(answers == UNKNOWN_LABEL)[taught.rows]]
    return found


def beliefs(
    sets: CandidateSets, vectors: Matrix, neighbours: np.ndarray, seed: int, class_vectors: np.ndarray | None = None
) -> dict[str, np.ndarray]:
    """For each entry its `belief`, and the parts that it is the product of. Each sums to 1 within a row."""
    by_names = None if class_vectors is None else names_within_sets(vectors, class_vectors, sets, seed)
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
    parts = {"belief": belief, "graph": graph, "class_means": class_means, "softmax": softmax}
    return (
        parts if by_names is None else parts | {"belief": row_shares(sets, belief * by_names + TINY), "names": by_names}
    )


def without_unused_classes(sets: CandidateSets) -> CandidateSets:
    """The same entries, renumbered, so that a class which no set holds changes nothing and costs nothing."""
    is_used = np.bincount(sets.values, minlength=sets.num_classes) > 0
    if is_used.all():
        return sets
    return CandidateSets(sets.offsets, (np.cumsum(is_used) - 1)[sets.values], int(is_used.sum()))
