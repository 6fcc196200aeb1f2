"""The adaptive method as a scorer: the beliefs that `resolving` has of bare sets or of votes, within each set."""

from dataclasses import replace

import numpy as np

from hf_clsp.core.entries import Scores, class_totals, row_best, row_shares
from hf_clsp.core.seeds import random_stream
from hf_clsp.pruning import automatic
from hf_clsp.pruning.scorer import ABOVE_THE_CUT, Scorer, ScoringInput, Verdict
from hf_clsp.pruning.settings import PruningSettings
from hf_clsp.resolving.coverage import coverage_by_names, coverage_by_votes, vote_shares
from hf_clsp.resolving.features import Features
from hf_clsp.resolving.model import ROUNDS, fit
from hf_clsp.resolving.set_beliefs import taught_beliefs
from hf_clsp.resolving.settings import check_size
from hf_clsp.runtime.progress import progress

_MANY_MISSING = 0.03
# Just above the lowest belief that there is.
_TIE_BREAK = 1e-24
# A class is rare below this part of the mean size. Its beliefs are too low, and each lost label costs it more, so
# they are multiplied by this power of how much rarer it is.
_RARE, _SPARING = 2 / 3, 6


class Adaptive(Scorer):
    score_name = "belief"

    def score(self, data: ScoringInput) -> Scores:
        parts = taught_beliefs(data.sets, data.vectors, data.neighbours, data.seed, data.answers, data.class_vectors)
        beliefs = parts.pop("belief")
        if "names" not in parts:
            return Scores(beliefs, parts)
        return Scores(
            beliefs, parts, measures={"coverage_by_names": coverage_by_names(data.sets, beliefs, parts["names"])}
        )

    def order(self, data: ScoringInput, scores: Scores, tie_order: np.ndarray | None) -> np.ndarray:
        """A rare class needs a lower belief to lose a label. Each row keeps its best."""
        sets, values = data.sets, scores.values.astype(float)
        sizes = class_totals(sets, values)
        rare_below = _RARE * sizes.sum() / max(np.count_nonzero(sizes), 1)
        raised = values * np.maximum(rare_below / np.maximum(sizes, 1e-30), 1)[sets.values] ** _SPARING
        levels = np.where(values < row_best(sets, values), raised, 2 * raised.max() + 1)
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
        return replace(verdict, rule=f"{verdict.rule} Labels of rare classes were pruned less.", reasons=reasons)


class VoteScorer(Adaptive):
    """Bare sets keep the score that they have without votes."""

    def score(self, data: ScoringInput) -> Scores:
        sets, votes = data.sets, data.votes
        if votes is None:
            return super().score(data)
        check_size(len(sets), sets.num_classes)
        with progress("Scoring candidates", ROUNDS, unit="rounds") as bar:
            features = Features(data.vectors, data.neighbours, data.class_vectors, data.seed)
            found = fit(votes, data.answers, features, data.seed, bar.update)
        shares = vote_shares(votes, sets, found.beliefs)
        # A large crowd puts many labels at the lowest belief, and so large a tie could not be cut.
        order = shares + 0.01 * random_stream(data.seed, "lowest beliefs").random(len(shares))
        beliefs = found.beliefs.of(sets.rows, sets.values) + _TIE_BREAK * order

        measures = {
            "predictability": round(automatic.predictability(sets, data.neighbours, data.seed), 4),
            "entanglement": round(automatic.entanglement(sets, data.neighbours, row_shares(sets, beliefs)), 4),
            "doubt": round(1 - (found.features_agreement or 0), 4),
        }
        by_votes, missing = coverage_by_votes(sets, beliefs, shares), max(1 - beliefs.sum() / len(sets), 0)
        return Scores(
            beliefs,
            {"vote_share": shares},
            # Strong features can show that more may go than the votes alone allow.
            max(by_votes, automatic.automatic_coverage(**measures)),
            measures | {"coverage_by_votes": by_votes, "missing_truth": round(float(missing), 4)},
            _warnings(float(missing)),
        )


def _warnings(missing: float) -> list[str]:
    if missing < _MANY_MISSING:
        return []
    return [
        f"About {missing:.0%} of the sets seem to lack their true label, and there may be more. Pruning only removes "
        "labels. `hf-clsp resolve` can also choose a label that nobody proposed."
    ]
