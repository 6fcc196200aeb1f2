"""How often an error budget is broken over 200 simulated audits, and what coverage it buys.

Usage: python benchmarks/audits.py DATA [reviews]
With `reviews`, a twentieth of the rows is reviewed before each audit and a twentieth after it, and the scores are
found again each time.
"""

import sys
from dataclasses import replace
from itertools import chain
from pathlib import Path

import numpy as np
from answer_cases import Answering
from pruning_cases import Case, cifar10_cases, real_cases

from hf_clsp.core.pruning_methods import ADAPTIVE, ADAPTIVE_K, CLSP
from hf_clsp.core.seeds import shuffled_rows
from hf_clsp.neighbours.search import nearest_neighbours
from hf_clsp.pruning.adaptive import Adaptive
from hf_clsp.pruning.budget import Audit
from hf_clsp.pruning.evidence import Evidence
from hf_clsp.pruning.paper_rule import PaperRule
from hf_clsp.pruning.scorer import ScoringInput
from hf_clsp.pruning.scoring import review_answers, scorer_of, scoring_input
from hf_clsp.pruning.settings import pruning_settings
from hf_clsp.sources.splits import with_original_candidates

AUDITS, AUDITED_ROWS, BUDGETS = 200, 600, (0.05, 0.02)
REVIEWED = {"Lost": "mat/lost.mat", "MSRCv2": "mat/MSRCv2.mat", "music": "real-votes/music"}
ROWS_BESIDE_REVIEWS = 200
CIFAR_CASES = ("CIFAR-10, uniform 0.6", "CIFAR-10, look-alikes", "CIFAR-10 in 12 dimensions, look-alikes")


def audit_many(case: Case, method: str, evidence: Evidence, audits: list[Audit], budget: float) -> list[str]:
    """The mean β, and how many audits ended with an α above the budget, over all rows."""
    ladder, settings = evidence.ladder("keep"), pruning_settings(method=method, max_error=budget)
    cuts = np.array([evidence.choose_cut(ladder, settings, audit)[0] for audit in audits])
    alphas = ladder.losses(case.rows.labels, cuts) / len(case.sets)
    return [f"{cuts.mean() / ladder.extra_labels:.3f}", str(np.sum(alphas > budget))]


def draw(labels: np.ndarray, seed: int) -> Audit:
    drawn = np.isin(np.arange(len(labels)), shuffled_rows(len(labels), seed)[:AUDITED_ROWS])
    return Audit(np.where(drawn, labels, -1), drawn)


def main(folder: Path) -> None:
    print(
        "| Data | Budget | Adaptive, mean β | Broken | Paper's rule, mean β | Broken |\n|---|---:|---:|---:|---:|---:|"
    )
    for case in chain(real_cases(folder), (case for case in cifar10_cases(folder) if case.name in CIFAR_CASES)):
        audits, neighbours = [draw(case.rows.labels, seed) for seed in range(AUDITS)], case.rows.neighbours
        methods = {
            method: Evidence.score(scorer, ScoringInput.of_sets(case.sets, case.rows.vectors, neighbours[:, :k]))
            for method, scorer, k in ((ADAPTIVE, Adaptive(), ADAPTIVE_K), (CLSP, PaperRule(), case.k))
        }
        for budget in BUDGETS:
            cells = chain(*(audit_many(case, *method, audits, budget) for method in methods.items()))
            print(f"| {case.name} | {budget:.0%} | {' | '.join(cells)} |", flush=True)


def with_reviews(folder: Path) -> None:
    print("| Data | Budget | Mean β | Broken |\n|---|---:|---:|---:|")
    for name, file in REVIEWED.items():
        case, scorer = Answering(name, folder / file), scorer_of(pruning_settings())
        data = scoring_input(with_original_candidates({"train": case.train})["train"], scorer, seed=0)
        data, size = replace(data, neighbours=nearest_neighbours(data.vectors, ADAPTIVE_K)), len(case.truth) // 20
        before = case.mask(case.review(case.unaided, size, case.nothing))
        taught = case.resolver.believe(case.checked(before))
        results: dict[float, list[tuple[float, bool]]] = {budget: [] for budget in BUDGETS}
        for seed in range(AUDITS):
            drawn = case.audit(ROWS_BESIDE_REVIEWS, seed)
            answered = before | drawn | case.mask(case.review(taught, size, before | drawn))
            evidence = Evidence.score(scorer, replace(data, answers=review_answers(case.with_answers(answered, drawn))))
            ladder, audit = evidence.ladder("keep"), Audit(case.checked(drawn), drawn)
            for budget, found in results.items():
                cut, _ = evidence.choose_cut(ladder, pruning_settings(max_error=budget), audit)
                found.append((ladder.beta(cut), ladder.losses(case.truth, np.array([cut]))[0] > budget * len(drawn)))
        for budget, found in results.items():
            betas, broken = zip(*found, strict=True)
            print(f"| {name} | {budget:.0%} | {np.mean(betas):.3f} | {sum(broken)} |", flush=True)


if __name__ == "__main__":
    (with_reviews if sys.argv[2:] == ["reviews"] else main)(Path(sys.argv[1]))
