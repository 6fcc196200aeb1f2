"""The adaptive method against the paper's rule, its automatic coverage, and its cost to rare classes.

Usage: python benchmarks/adaptive.py DATA
"""

import sys
from itertools import chain
from pathlib import Path

import numpy as np
from pruning_cases import Case, cifar10_cases, cifar100_cases, other_cases, real_cases

from hf_clsp.core.pruning_methods import ADAPTIVE_K
from hf_clsp.pruning.adaptive import Adaptive
from hf_clsp.pruning.budget import Audit
from hf_clsp.pruning.evidence import Evidence
from hf_clsp.pruning.ladder import Ladder
from hf_clsp.pruning.paper_rule import PaperRule
from hf_clsp.pruning.scorer import ScoringInput
from hf_clsp.pruning.settings import pruning_settings


def measure(case: Case) -> tuple[str, list[str]]:
    """A row of the main table, and for long-tailed data those of the table on rare classes."""
    labels, neighbours = case.rows.labels, case.rows.neighbours
    nobody = Audit(np.full(len(labels), -1), np.zeros(len(labels), dtype=bool))
    votes = Evidence.score(PaperRule(), ScoringInput.of_sets(case.sets, case.rows.vectors, neighbours[:, : case.k]))
    beliefs = Evidence.score(Adaptive(), ScoringInput.of_sets(case.sets, case.rows.vectors, neighbours[:, :ADAPTIVE_K]))
    paper, adaptive = votes.ladder("keep"), beliefs.ladder("keep")
    papers_cut = votes.choose_cut(paper, pruning_settings(k=case.k, tau=case.tau), nobody)[0]
    automatic_cut = beliefs.choose_cut(adaptive, pruning_settings(), nobody)[0]

    def alpha(ladder: Ladder, cut: int, rows: np.ndarray = labels >= 0) -> float:
        return float(ladder.losses(np.where(rows, labels, -1), np.array([cut]))[0] / rows.sum())

    def at_papers_alpha(ladder: Ladder) -> int:
        return int(ladder.cuts[ladder.losses(labels, ladder.cuts) <= paper.losses(labels, np.array([papers_cut]))][-1])

    matched_cut = at_papers_alpha(adaptive)
    cells = [case.name, f"{case.k}, {case.tau}", f"{alpha(paper, papers_cut):.2%}", f"{paper.beta(papers_cut):.3f}"]
    cells += [f"{adaptive.beta(matched_cut):.3f}"]
    cells += [f"{adaptive.beta(automatic_cut):.2f}", f"{alpha(adaptive, automatic_cut):.2%}"]

    counts, rare_rows = np.bincount(labels), []
    is_rare = np.isin(labels, np.argsort(counts)[: len(counts) // 3])
    cuts = {
        "The paper's rule": (paper, papers_cut),
        "Adaptive, same β": (adaptive, adaptive.within(paper.beta(papers_cut))),
        "Adaptive, automatic": (adaptive, automatic_cut),
        "Adaptive, same α": (adaptive, matched_cut),
    }
    for name, (ladder, cut) in cuts.items() if "long-tailed" in case.name else ():
        rare = f"{alpha(ladder, cut, is_rare):.2%} of {is_rare.sum()}"
        rare_rows.append(f"| {case.name} | {name} | {ladder.beta(cut):.3f} | {alpha(ladder, cut):.2%} | {rare} |")
    return f"| {' | '.join(cells)} |", rare_rows


def main(folder: Path) -> None:
    print("| Data | k, τ | Paper's rule, α | Its β | Adaptive β | Automatic β | Its α |")
    print("|---|---|---:|---:|---:|---:|---:|")
    rare_rows = []
    for case in chain(*(cases(folder) for cases in (real_cases, cifar10_cases, cifar100_cases, other_cases))):
        row, rare = measure(case)
        print(row, flush=True)
        rare_rows += rare
    print("\n| Data | Cut | β | α | α in the rarest third of the classes |\n|---|---|---:|---:|---:|")
    print("\n".join(rare_rows))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
