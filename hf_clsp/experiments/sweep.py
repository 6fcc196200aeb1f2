"""Try many settings from one search."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np
from datasets import Dataset, DatasetDict

from hf_clsp.core.candidates import CandidateSets
from hf_clsp.core.columns import ORIGINAL_CANDIDATES, TRAIN, UNKNOWN_LABEL
from hf_clsp.dataset.tables import read_embeddings, read_sets
from hf_clsp.experiments.grid import sweep_settings
from hf_clsp.metrics import f_score
from hf_clsp.neighbours.search import nearest_neighbours
from hf_clsp.neighbours.settings import index_name
from hf_clsp.pruning.budget import Audit
from hf_clsp.pruning.clsp import down_votes
from hf_clsp.pruning.curve import trade_off
from hf_clsp.pruning.evidence import Evidence
from hf_clsp.pruning.prune import check_prunable, ready_to_prune
from hf_clsp.pruning.scorer import Scorer
from hf_clsp.pruning.scoring import audit_of, scorer_of, scoring_input
from hf_clsp.pruning.settings import PruningSettings
from hf_clsp.reporting.sweep import sweep_page
from hf_clsp.runtime.progress import progress
from hf_clsp.runtime.staging import check_output_file, write_file
from hf_clsp.sources.splits import as_splits, standardise


def sweep(
    data: Dataset | DatasetDict,
    *,
    method: str | Scorer | None = None,
    k: int | Sequence[int] | None = None,
    tau: float | Sequence[float] | None = None,
    coverage: float | Sequence[float] | None = None,
    ties: str = "keep",
    index: str = "exact",
    seed: int = 0,
    file: str | Path | None = None,
    overwrite: bool = False,
) -> dict[str, Any]:
    """Measure what `prune` would do at every combination of these settings, from one search. Nothing is pruned.

    The settings are those of `prune`, and those left out get a range. With none, both methods are swept.

    Args:
        file: An .html file for the plots.
        overwrite: Replace that file if it exists.

    Returns:
        `results`, with the `method`, `k`, `tau`, `coverage`, `beta`, `alpha`, `f1`, `f_half` and
        `mean_candidates_after` of each combination; and `distinguishability`, with the paper's `delta`,
        `delta_true_labels` and `rho` for each `k`. What needs true labels is None without them.
    """
    check_page(path := None if file is None else Path(file).expanduser(), overwrite=overwrite)
    splits = standardise(as_splits(data))
    grid = sweep_settings(
        method=method, k=k, tau=tau, coverage=coverage, ties=ties, seed=seed, num_rows=len(splits[TRAIN])
    )
    widest = replace(max(grid, key=lambda settings: settings.k or 0), index=index_name(index))
    check_prunable(splits, widest)
    train = ready_to_prune(splits)[TRAIN]
    sets, audit = read_sets(train, ORIGINAL_CANDIDATES), audit_of(train)
    neighbours = nearest_neighbours(read_embeddings(train), widest.k_for(len(sets)), widest.index)

    results, rates = [], {}
    with progress("Sweeping", len(grid), unit="settings") as bar:
        for (_, count), same in groupby(grid, lambda settings: (settings.method, settings.k_for(len(sets)))):
            nearest, group = neighbours[:, :count], list(same)
            rates[count] = {"k": count} | distinguishability(sets, nearest, down_votes(sets, nearest), audit.labels)
            scorer = scorer_of(group[0])
            evidence = Evidence.score(scorer, replace(scoring_input(train, scorer, seed), neighbours=nearest))
            results += _measure(evidence, group, audit)
            bar.update(len(results) - bar.n)
    labelled = int(np.sum(audit.labels >= 0))
    counts = {"rows": len(sets), "labelled_rows": labelled, "mean_candidates_before": float(sets.sizes.mean())}
    facts = counts | {"results": results, "distinguishability": [rates[count] for count in sorted(rates)]}
    if path is not None:
        write_file(path, sweep_page(facts).encode())
    return facts


def check_page(path: Path | None, *, overwrite: bool) -> None:
    if path is not None:
        check_output_file(path, [".html"], overwrite=overwrite)


def _measure(evidence: Evidence, group: list[PruningSettings], audit: Audit) -> list[dict[str, Any]]:
    ladder = evidence.ladder(group[0].ties)
    cuts = [evidence.choose_cut(ladder, settings, audit)[0] for settings in group]
    results = []
    for settings, cut, point in zip(group, cuts, trade_off(evidence, ladder, np.array(cuts), audit), strict=True):
        tau = ladder.tau_of(cut) if settings.traits.has_tau and settings.tau is None else settings.tau
        alpha, beta = point["alpha"], point["beta"]
        results.append(
            {"method": settings.method, "k": settings.k, "tau": tau, "coverage": settings.coverage}
            | {"beta": beta, "alpha": alpha, "mean_candidates_after": point["mean_candidates_after"]}
            | {
                key: None if alpha is None else f_score(alpha, beta, weight)
                for key, weight in (("f1", 1), ("f_half", 0.5))
            }
        )
    return results


def distinguishability(
    sets: CandidateSets, neighbours: np.ndarray, votes: np.ndarray, labels: np.ndarray
) -> dict[str, float | None]:
    """The δ and ρ of the CLSP paper: means over the rows that have a true label, each None where no row can tell.

    `delta` is the share of neighbours whose set lacks the row's true label, as in Definition 2 and the theorems.
    `delta_true_labels` is the share whose own true label is another, as in the program behind Figure 3.
    `rho` is the largest share whose sets hold one of the row's false labels, and 0 in a row that has none.
    """
    k, labelled = neighbours.shape[1], labels != UNKNOWN_LABEL
    is_true = sets.values == labels[sets.rows]
    most_held = np.maximum.reduceat(np.where(is_true, 0, k - votes), sets.offsets[:-1])
    holding = known = other = 0
    for nth_neighbour in neighbours[labelled].T:
        holding += int(sets.take(nth_neighbour).holds(labels[labelled]).sum())
        known += int(labelled[nth_neighbour].sum())
        other += int(np.sum(labelled[nth_neighbour] & (labels[nth_neighbour] != labels[labelled])))
    return {
        "delta": 1 - holding / (k * int(labelled.sum())) if labelled.any() else None,
        "delta_true_labels": other / known if known else None,
        "rho": float(most_held[labelled].mean() / k) if labelled.any() else None,
    }
