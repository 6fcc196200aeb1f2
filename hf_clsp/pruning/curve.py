"""What each of several cuts would remove, and what it would cost."""

from typing import Any

import numpy as np

from hf_clsp.core.columns import UNKNOWN_LABEL
from hf_clsp.pruning.budget import Audit
from hf_clsp.pruning.evidence import Evidence, unseen
from hf_clsp.pruning.ladder import Ladder


def trade_off(evidence: Evidence, ladder: Ladder, cuts: np.ndarray, audit: Audit) -> list[dict[str, Any]]:
    """For each cut its `beta`, the mean score (`support`) of what it removes, `alpha`, and an audit's bound."""
    removed_support = np.concatenate([[0], np.cumsum(evidence.scores.values[ladder.order], dtype=float)])[cuts]
    losses, labelled = ladder.losses(audit.labels, cuts), int(np.sum(audit.labels != UNKNOWN_LABEL))
    bounds = unseen(audit, evidence.data.answers).bounds(ladder, cuts)
    return [
        {
            "beta": ladder.beta(cut),
            "mean_candidates_after": (len(ladder.levels) - cut) / len(ladder.sets),
            "support": total / cut if cut else None,
            "alpha": lost / labelled if labelled else None,
            "alpha_bound": bound if audit.labelled else None,
        }
        for cut, total, lost, bound in zip(
            *(each.tolist() for each in (cuts, removed_support, losses, bounds)), strict=True
        )
    ]
