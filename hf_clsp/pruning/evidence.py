"""What one search and one scoring found: all that any cut, its report and its explanation need."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from hf_clsp.core.candidates import CandidateSets
from hf_clsp.core.choice import Bound, Choice
from hf_clsp.core.columns import UNKNOWN_LABEL
from hf_clsp.core.entries import Scores
from hf_clsp.core.pruning_methods import ADAPTIVE_K
from hf_clsp.pruning import automatic
from hf_clsp.pruning.budget import Audit
from hf_clsp.pruning.checking import checked_levels, checked_scores
from hf_clsp.pruning.clsp import seeded_tie_order
from hf_clsp.pruning.ladder import Ladder
from hf_clsp.pruning.scorer import Scorer, ScoringInput
from hf_clsp.pruning.settings import PruningSettings

# An error budget tests cuts 0.005 apart in β, unless the method moves in jumps.
_BUDGET_STEPS = 200


@dataclass(frozen=True, eq=False)
class Evidence:
    scorer: Scorer
    data: ScoringInput
    scores: Scores

    @classmethod
    def score(cls, scorer: Scorer, data: ScoringInput) -> Self:
        return cls(scorer, data, checked_scores(scorer, data))

    @property
    def sets(self) -> CandidateSets:
        return self.data.sets

    @property
    def neighbours(self) -> np.ndarray:
        return self.data.neighbours

    @property
    def k(self) -> int:
        return self.neighbours.shape[1]

    @property
    def named_scores(self) -> dict[str, np.ndarray]:
        """The arrays that an explanation shows."""
        name = self.scorer.score_name
        return ({name: self.scores.values} if name else {}) | dict(self.scores.parts)

    @cached_property
    def predictability(self) -> float:
        if "predictability" in self.scores.measures:
            return self.scores.measures["predictability"]
        # Such a scorer is quicker than the graph would be, and enough neighbours vote nearly as well.
        if self.scorer.reads_only_sets and self.k >= ADAPTIVE_K:
            return automatic.predictability_by_vote(self.sets, self.neighbours, self.data.seed)
        return automatic.predictability(self.sets, self.neighbours, self.data.seed)

    def ladder(self, ties: str) -> Ladder:
        tie_order = seeded_tie_order(self.sets, self.data.seed) if ties == "exact" else None
        return Ladder(self.sets, checked_levels(self.scorer, self.data, self.scores, tie_order))

    def choose_cut(self, ladder: Ladder, settings: PruningSettings, audit: Audit) -> tuple[int, Choice]:
        """The cut that the settings ask for, and how it was chosen. Only an error budget looks at the audit."""
        if settings.tau is not None:
            return ladder.at_tau(settings.tau), Choice("tau")
        if settings.max_error is not None:
            cuts = ladder.cuts if settings.traits.has_tau else ladder.steps(_BUDGET_STEPS)
            cut, facts = unseen(audit, self.data.answers).boldest_cut(ladder, cuts, settings.max_error)
            choice = Choice("max_error", bound=Bound(**facts))
        else:
            choice = self._automatic_choice() if settings.coverage is None else Choice("coverage", settings.coverage)
            cut = ladder.within(choice.coverage or 0.0)
        if cut == 0 and len(ladder.cuts) > 1:
            choice = replace(choice, mildest_beta=ladder.beta(int(ladder.cuts[1])))
        return cut, choice

    def _automatic_choice(self) -> Choice:
        if self.scores.coverage is not None:
            return Choice("automatic", self.scores.coverage, self.scores.measures)
        beliefs = automatic.as_beliefs(self.sets, self.neighbours, self.scores.values)
        measures = {
            "predictability": round(self.predictability, 4),
            "entanglement": round(automatic.entanglement(self.sets, self.neighbours, beliefs), 4),
            "doubt": round(automatic.doubt(self.sets, beliefs), 4),
        }
        coverage = max(automatic.automatic_coverage(**measures), self.scores.measures.get("coverage_by_names", 0))
        return Choice("automatic", coverage, {**measures, **self.scores.measures})


def unseen(audit: Audit, answers: np.ndarray) -> Audit:
    """The audit without the rows whose answers the scores saw. They never lose their label, and would hide errors."""
    return replace(audit, drawn=audit.drawn & (answers == UNKNOWN_LABEL))
