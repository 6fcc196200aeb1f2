import math
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from hf_clsp.core.candidates import CandidateSets
from hf_clsp.neighbours.search import nearest_neighbours
from hf_clsp.pruning import clsp
from hf_clsp.pruning.clsp import cut, down_votes, removal_quota, seeded_tie_order
from hf_clsp.pruning.settings import pruning_settings
from tests.support.data import oracle_cases

taus = st.integers(0, 100).map(lambda percent: percent / 100)
tie_rules = st.sampled_from(["keep", "exact"])


@st.composite
def problems(draw):
    """A mask with singletons and full sets among its rows, and any choice of neighbours."""
    rows, classes = draw(st.integers(2, 14)), draw(st.integers(1, 8))
    mask = draw(arrays(bool, (rows, classes), fill=st.nothing()))
    mask[np.arange(rows), draw(arrays(int, rows, elements=st.integers(0, classes - 1)))] = True
    k = draw(st.integers(1, rows - 1))
    rng = np.random.default_rng(draw(st.integers(0, 1000)))
    return mask, np.stack([rng.permutation(np.delete(np.arange(rows), row))[:k] for row in range(rows)])


def pruned(mask, neighbours, tau, ties, seed=0):
    sets = CandidateSets.from_mask(mask)
    order = seeded_tie_order(sets, seed) if ties == "exact" else None
    return cut(sets, down_votes(sets, neighbours), tau, order).to_mask()


@pytest.mark.parametrize(("given", "expected"), oracle_cases("clsp"))
def test_oracle(given, expected):
    sets = CandidateSets.from_mask(np.array(given["candidates"]))
    votes = down_votes(sets, nearest_neighbours(np.array(given["features"], dtype=np.float32), given["k"]))
    assert votes.tolist() == np.array(expected["down_votes"])[sets.to_mask()].tolist()
    assert cut(sets, votes, given["tau"]).to_mask().tolist() == expected["candidates_after"]


@given(problems(), st.sampled_from([1, 7, 40, 1 << 18]))
def test_votes_are_equation_1_however_the_work_is_chunked(problem, chunk):
    mask, neighbours = problem
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(clsp, "_WORK_PER_CHUNK", chunk)
        votes = down_votes(CandidateSets.from_mask(mask), neighbours)
    assert votes.tolist() == (~mask[neighbours]).sum(axis=1)[mask].tolist()


@given(problems(), taus, tie_rules)
def test_a_pruned_set_is_a_non_empty_subset(problem, tau, ties):
    after = pruned(*problem, tau, ties)
    assert after.any(axis=1).all()
    assert not (after & ~problem[0]).any()


@given(problems(), taus, taus, tie_rules)
def test_a_larger_tau_removes_a_superset(problem, one, other, ties):
    mild, bold = (pruned(*problem, tau, ties) for tau in sorted([one, other]))
    assert not (bold & ~mild).any()


@given(problems(), taus, tie_rules, st.randoms())
def test_renaming_classes_renames_the_result(problem, tau, ties, random):
    mask, neighbours = problem
    order = random.sample(range(mask.shape[1]), mask.shape[1])
    renamed, expected = pruned(mask[:, order], neighbours, tau, ties), pruned(mask, neighbours, tau, ties)[:, order]

    def columns(after):
        """Classes held by the same rows are interchangeable, so only they may swap their results."""
        return sorted(zip(mask[:, order].T.tolist(), after.T.tolist(), strict=True))

    assert columns(renamed) == columns(expected)
    assert ties == "exact" or (renamed == expected).all()


@given(problems(), taus)
def test_exact_ties_remove_gamma_labels_and_all_that_kept_ties_remove(problem, tau):
    mask, neighbours = problem
    exact, keep = pruned(*problem, tau, "exact"), pruned(*problem, tau, "keep")
    assert (mask & ~exact).sum(axis=1).tolist() == [
        math.ceil(Fraction(str(tau)) * (int(size) - 1)) for size in mask.sum(axis=1)
    ]
    assert not (exact & ~keep).any()
    votes = (~mask[neighbours]).sum(axis=1)
    assert (np.where(exact, votes, -1).max(axis=1) <= np.where(mask & ~exact, votes, len(mask)).min(axis=1)).all()


@pytest.mark.parametrize("share_present", [1.0, 0.7])
def test_the_tie_break_favours_no_class_and_follows_the_seed(share_present):
    mask = np.random.default_rng(0).random((30_000, 5)) < share_present
    sets = CandidateSets.from_mask(mask[mask.any(axis=1)])
    all_tied = np.zeros(len(sets.values), dtype=int)
    winners = [cut(sets, all_tied, 1, seeded_tie_order(sets, seed)).values for seed in (0, 0, 1)]
    assert np.bincount(winners[0]) / len(sets) == pytest.approx([0.2] * 5, abs=0.01)
    assert (winners[0] == winners[1]).all()
    assert (winners[0] != winners[2]).mean() > 0.5


def test_full_sets_all_tie_and_singletons_have_nothing_to_lose():
    neighbours = np.array([[1], [2], [0]])
    assert pruned(np.ones((3, 3), dtype=bool), neighbours, 1, "keep").all()
    assert (pruned(np.eye(3, dtype=bool), neighbours, 1, "exact") == np.eye(3)).all()


@pytest.mark.parametrize(
    ("tau", "size", "quota"),
    [(0.6, 26, 15), (np.float32(0.6), 26, 15), (0.28, 26, 7), (0.1 + 0.2, 11, 3), (1e-9, 2, 1), (0, 9, 0), (1, 9, 8)],
)
def test_the_quota_is_exact(tau, size, quota):
    assert removal_quota(np.array([size]), pruning_settings(tau=tau).tau).tolist() == [quota]


def test_votes_need_no_table_of_rows_by_classes():
    rows, classes = 20_000, 5_000_000
    sets = CandidateSets.from_pairs(np.arange(rows), np.arange(rows) // 2 * 400, rows, classes)
    assert not down_votes(sets, (np.arange(rows) ^ 1)[:, None]).any()


@pytest.mark.parametrize("k", [1, 7, 299])
def test_both_ways_of_counting_votes_agree_with_the_dense_formula(k):
    rng = np.random.default_rng(k)
    mask = (rng.random((300, 9)) < 0.3) | np.eye(9, dtype=bool)[0]
    neighbours = rng.integers(300, size=(300, k))
    for count in (clsp._votes_by_masks, clsp._votes_by_entries):
        assert (count(CandidateSets.from_mask(mask), neighbours) == (k - mask[neighbours].sum(axis=1))[mask]).all()
