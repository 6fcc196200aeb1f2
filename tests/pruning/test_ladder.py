from itertools import pairwise

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from hf_clsp.core.candidates import CandidateSets
from hf_clsp.core.entries import Scores
from hf_clsp.metrics import pruning_metrics
from hf_clsp.pruning.adaptive import Adaptive
from hf_clsp.pruning.clsp import cut, seeded_tie_order
from hf_clsp.pruning.ladder import Ladder
from hf_clsp.pruning.paper_rule import PaperRule
from hf_clsp.pruning.scorer import ScoringInput
from tests.support.data import as_lists


def by_votes(sets, votes, tie_order):
    scores = Scores(-votes, {"down_votes": votes})
    return Ladder(sets, PaperRule().order(ScoringInput.of_sets(sets, None, None), scores, tie_order))


def by_beliefs(sets, beliefs, tie_order):
    return Ladder(sets, Adaptive().order(ScoringInput.of_sets(sets, None, None), Scores(beliefs), tie_order))


@st.composite
def scored_sets(draw):
    """Sets, scores with many ties, and perhaps an order in which to break those."""
    rows = draw(st.lists(st.sets(st.integers(0, 6), min_size=1), min_size=1, max_size=10))
    sets = CandidateSets.from_mask(np.array([[label in row for label in range(7)] for row in rows]))
    scores = draw(st.lists(st.integers(0, 4), min_size=len(sets.values), max_size=len(sets.values)))
    return sets, np.array(scores), seeded_tie_order(sets, 0) if draw(st.booleans()) else None


@given(scored_sets())
def test_each_cut_of_the_papers_rule_is_that_of_its_tau(case):
    sets, votes, tie_order = case
    ladder = by_votes(*case)
    for step in ladder.cuts.tolist():
        assert as_lists(sets.keep(ladder.kept(step))) == as_lists(cut(sets, votes, ladder.tau_of(step), tie_order))
    for tau in [*np.linspace(0, 1, 13), 0.2, 0.1 + 0.2, 0.4, 0.6]:
        assert len(votes) - len(cut(sets, votes, tau, tie_order).values) == ladder.at_tau(tau)


@given(scored_sets())
def test_the_least_believed_go_first_and_never_a_rows_best(case):
    sets, beliefs, tie_order = case
    ladder = by_beliefs(*case)
    best, sizes = np.maximum.reduceat(beliefs, sets.offsets[:-1]), np.bincount(sets.values, beliefs)[sets.values]

    def alike(entry):
        return (beliefs == beliefs[entry]) & (sizes == sizes[entry])

    for milder, bolder in pairwise(ladder.cuts):
        kept = ladder.kept(bolder)
        assert np.all(kept <= ladder.kept(milder))
        assert np.array_equal(np.maximum.reduceat(np.where(kept, beliefs, -1), sets.offsets[:-1]), best)
        # A rare class may keep a label that a common one would lose, and never the other way round.
        for entry in np.flatnonzero(~kept):
            spared = beliefs[kept & (beliefs < best[sets.rows]) & (sizes >= sizes[entry])]
            assert np.all(beliefs[entry] <= spared)
            assert tie_order is not None or not np.any(kept & (beliefs < best[sets.rows]) & alike(entry))
    assert ladder.cuts[-1] == (np.sum(beliefs < best[sets.rows]) if tie_order is None else ladder.extra_labels)


@given(scored_sets(), st.integers(0, 100), st.sampled_from([by_votes, by_beliefs]))
def test_a_coverage_gets_the_boldest_cut_within_it(case, percent, make):
    ladder = make(*case)
    assert ladder.within(percent / 100) == max(
        step for step in ladder.cuts if 100 * step <= percent * ladder.extra_labels
    )


@given(scored_sets(), st.integers(0, 99))
def test_losses_are_those_that_the_metrics_count(case, seed):
    sets, ladder = case[0], by_beliefs(*case)
    labels = np.random.default_rng(seed).integers(-1, 7, size=len(sets))
    metrics = [pruning_metrics(sets, sets.keep(ladder.kept(step)), labels) for step in ladder.cuts]
    assert ladder.losses(labels, ladder.cuts).tolist() == [each["true_labels_removed"] or 0 for each in metrics]


def test_a_rare_class_keeps_a_label_that_a_common_class_loses():
    sets = CandidateSets.from_mask(np.array([[1, 1, 0]] * 20 + [[1, 0, 1]]))
    beliefs = np.array([0.8, 0.2] * 10 + [0.2, 0.8] * 10 + [0.95, 0.05])
    ladder = by_beliefs(sets, beliefs, None)
    assert as_lists(sets.keep(ladder.kept(ladder.within(0.99)))) == [[0]] * 10 + [[1]] * 10 + [[0, 2]]
