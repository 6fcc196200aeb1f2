"""Calibration, the accuracy's interval and `--min-accuracy`, over simulated audits of 200 rows.

In every second audit, a twentieth of the rows is reviewed before it and a twentieth after it.

Usage: python benchmarks/calibration.py DATA AUDITS [SET ...]
"""

import sys
from copy import deepcopy
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from answer_cases import Answering, real_votes

from hf_clsp.core.beliefs import Beliefs
from hf_clsp.resolving.calibrate import Calibrated, calibrate

AUDITED_ROWS, BINS, ACCURACIES = 200, 10, (0.95, 0.9, 0.8)


@dataclass(frozen=True)
class Trial:
    calibration_error: float
    # Whether the interval holds the accuracy of the rows without an answer. Only without a review is that its claim.
    interval_holds: bool | None
    # For each of `ACCURACIES`, among the rows without an answer.
    shares_accepted: list[float]
    broken: list[bool]
    broken_without_answers: list[bool]


def calibration_error(confidences: np.ndarray, is_right: np.ndarray) -> float:
    bins = np.array_split(np.argsort(confidences, kind="stable"), BINS)
    return float(np.mean([abs(confidences[rows].mean() - is_right[rows].mean()) for rows in bins]))


def trial(case: Answering, seed: int, first_review: np.ndarray | None) -> Trial:
    fits: dict[bytes, Beliefs] = {}

    def believe(checked: np.ndarray) -> Beliefs:
        if checked.tobytes() not in fits:
            fits[checked.tobytes()] = case.resolver.believe(checked)
        return deepcopy(fits[checked.tobytes()])

    def resolve(min_accuracy: float | None) -> Calibrated:
        return calibrate(case.with_answers(answered, drawn), believe, case.resolver.votes, min_accuracy=min_accuracy)

    answered = drawn = case.audit(AUDITED_ROWS, seed)
    if first_review is not None:
        answered = drawn | first_review
        answered |= case.mask(case.review(resolve(None).beliefs, int(first_review.sum()), answered))
    results = [resolve(accuracy) for accuracy in ACCURACIES]
    is_right, estimate = results[0].beliefs.best == case.truth, results[0].record.accuracy
    # The accuracy that all rows have before any answer corrects its own.
    overall = (is_right[~answered].sum() + (estimate.value if estimate else 0) * AUDITED_ROWS) / len(is_right)
    masks = [np.asarray(result.accepted) for result in results]

    def broken(among: np.ndarray) -> list[bool]:
        return [
            is_right[among & mask].sum() < a * (among & mask).sum() for mask, a in zip(masks, ACCURACIES, strict=True)
        ]

    return Trial(
        calibration_error(results[0].confidences[~answered], is_right[~answered]),
        estimate.low <= overall <= estimate.high if estimate and first_review is None else None,
        [mask[~answered].mean() for mask in masks],
        broken(~case.nothing),
        broken(~answered),
    )


def main(folder: Path, audits: int, names: list[str]) -> None:
    columns = ["Data", "Audits", "Calibration error", "Over 0.08", "Interval held", *(f"{a:.0%}" for a in ACCURACIES)]
    print(f"| {' | '.join(columns)} |\n|---{'|---:' * (len(columns) - 1)}|")
    for case in real_votes(folder, names):
        review = case.mask(case.review(case.unaided, len(case.truth) // 20, case.nothing))
        trials = [trial(case, seed, review if seed % 2 else None) for seed in range(audits)]
        errors = np.array([each.calibration_error for each in trials])
        held = [each.interval_holds for each in trials if each.interval_holds is not None]
        cells = [
            case.name,
            str(audits),
            f"{errors.mean():.3f}",
            str(np.sum(errors > 0.08)),
            f"{sum(held)} of {len(held)}",
        ]
        for place in range(len(ACCURACIES)):
            share = np.mean([each.shares_accepted[place] for each in trials])
            counts = (
                sum(each.broken[place] for each in trials),
                sum(each.broken_without_answers[place] for each in trials),
            )
            cells.append(f"{share:.0%}; {counts[0]} ({counts[1]})")
        print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]), sys.argv[3:])
