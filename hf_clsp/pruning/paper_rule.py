"""The paper's rule as a scorer."""

import numpy as np

from hf_clsp.core.entries import Scores
from hf_clsp.pruning.clsp import down_votes, quota_to_remove, removal_quota
from hf_clsp.pruning.ladder import NEVER
from hf_clsp.pruning.scorer import Scorer, ScoringInput, Verdict, plain_reason
from hf_clsp.pruning.settings import PruningSettings

DOWN_VOTES = "down_votes"


class PaperRule(Scorer):
    score_name = None
    reads_only_sets = True

    def score(self, data: ScoringInput) -> Scores:
        """The share of its row's neighbours that hold each label."""
        votes = down_votes(data.sets, data.neighbours)
        return Scores((1 - votes / data.neighbours.shape[1]).astype(np.float32), {DOWN_VOTES: votes})

    def order(self, data: ScoringInput, scores: Scores, tie_order: np.ndarray | None) -> np.ndarray:
        """An entry is removed once τ is above its level."""
        quotas, sizes = quota_to_remove(data.sets, scores.parts[DOWN_VOTES], tie_order), data.sets.sizes[data.sets.rows]
        return np.where(quotas < sizes, (quotas - 1) / np.maximum(sizes - 1, 1), NEVER)

    def explain(
        self, data: ScoringInput, scores: Scores, kept: np.ndarray, entries: np.ndarray, settings: PruningSettings
    ) -> Verdict:
        votes, tau = scores.parts[DOWN_VOTES], settings.tau or 0.0
        gamma, most = int(removal_quota(np.array([len(entries)]), tau)[0]), int(votes[entries[kept[entries]]].max())

        def reason(entry: int) -> str:
            if not kept[entry]:
                return "among the most down-voted"
            if np.sum(votes[entries] > votes[entry]) < gamma:
                return "tied at the cut"
            return "not among the most down-voted" if gamma else "above the cut"

        rule = (
            f"With τ {tau:g}, this set may lose at most {gamma} of its labels, the most down-voted first. "
            f"Those with more than {most} of {data.neighbours.shape[1]} down-votes were removed."
            if gamma
            else f"With τ {tau:g}, this set loses no label."
        )
        reasons = [plain_reason(scores.values, kept, entry, entries) or reason(entry) for entry in entries]
        return Verdict({"tau": tau, "ties": settings.ties, "gamma": gamma, DOWN_VOTES: most}, rule, reasons)
