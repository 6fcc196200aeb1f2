"""Each kind of voter on which a simpler aggregator fails."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import approx_fprime, minimize
from scipy.sparse import csr_array
from scipy.special import softmax

from hf_clsp.core.beliefs import Beliefs
from hf_clsp.core.votes import NO_VOTER, Votes
from hf_clsp.neighbours.search import nearest_neighbours
from hf_clsp.resolving import copies
from hf_clsp.resolving.features import Features
from hf_clsp.resolving.majority import majority_credit, majority_labels, most_voted
from hf_clsp.resolving.model import fit
from hf_clsp.resolving.voters import describe_voters
from hf_clsp.resolving.weighing import weigh
from tests.support.data import as_lists
from tests.support.votes import CLASSES, Crowd, scores_from, votes_from


def features_of(vectors, names=None):
    return Features(vectors, nearest_neighbours(vectors, min(30, len(vectors) - 1)), names, 0)


def fitted(votes, vectors=None, names=None, checked=None):
    checked = np.full(votes.num_rows, -1) if checked is None else checked
    return fit(votes, checked, None if vectors is None else features_of(vectors, names), 0)


def labels(*args, **kwargs):
    return fitted(*args, **kwargs).beliefs.best


def test_spammers_and_a_voter_with_one_answer_are_outweighed():
    crowd = Crowd()
    votes = votes_from([*map(crowd.voter, [0.85] * 3), *map(crowd.voter, [0.25] * 4), *[np.zeros(600, int)] * 3])
    assert crowd.accuracy(majority_labels(votes)) < 0.8
    assert crowd.accuracy(labels(votes)) > 0.93


def test_copies_of_a_poor_voter_count_as_one():
    crowd = Crowd()
    votes = votes_from([*map(crowd.voter, [0.8] * 3), *[crowd.voter(0.5)] * 4])
    assert crowd.accuracy(majority_labels(votes)) < 0.55
    assert crowd.accuracy(labels(votes)) > 0.88


def test_a_voter_who_swaps_two_classes_is_read_the_right_way_round():
    crowd = Crowd(2000)
    swapper = np.array([1, 0, 2, 3])[crowd.truth]
    assert crowd.accuracy(labels(votes_from([*map(crowd.voter, [0.7] * 3), swapper]))) > 0.97


def test_a_rule_that_fires_everywhere_loses_to_precise_ones():
    crowd = Crowd()
    precise = [np.where((crowd.truth == label) & (crowd.rng.random(600) < 0.8), label, -1) for label in range(4)]
    vague = np.where(crowd.rng.random(600) < 0.8, 0, -1)
    covered = np.max(precise, axis=0) >= 0
    assert np.array_equal(labels(votes_from([*precise, vague, vague]))[covered], crowd.truth[covered])


@pytest.mark.parametrize("as_rules", [False, True])
def test_weak_features_do_not_overrule_precise_single_votes(as_rules):
    crowd = Crowd()
    said = crowd.voter(0.98)
    voters = [np.where(said == label, label, -1) for label in range(4)] if as_rules else [said]
    assert crowd.accuracy(labels(votes_from(voters), crowd.features(1.5))) >= crowd.accuracy(said) - 0.01


def test_strong_features_mend_single_noisy_votes_and_label_rows_without_any():
    crowd = Crowd()
    said = np.where(np.arange(600) < 300, crowd.voter(0.7), -1)
    is_right = labels(votes_from([said]), crowd.features(5)) == crowd.truth
    # Where noise and weak features explain the votes equally well, the vote keeps the benefit of the doubt.
    assert is_right[:300].mean() > 0.9
    assert is_right[300:].mean() > 0.97


def test_useless_features_change_next_to_nothing():
    crowd = Crowd()
    votes = votes_from(list(map(crowd.voter, [0.9, 0.7, 0.6])))
    found = fitted(votes, crowd.features(0))
    assert found.features_agreement == 0
    assert np.mean(found.beliefs.best == labels(votes)) > 0.98


@pytest.mark.parametrize("scale", [softmax, lambda logits, axis: 100 * logits - 7], ids=["probabilities", "logits"])
def test_features_correct_a_model_that_is_too_sure(scale):
    crowd = Crowd()
    logits, vectors = 1.5 * np.eye(4)[crowd.truth] + crowd.rng.normal(size=(600, 4)), crowd.features(5)
    assert crowd.accuracy(logits.argmax(axis=1)) < 0.75
    assert crowd.accuracy(labels(scores_from(scale(10 * logits, axis=1)), vectors)) > 0.95
    # A class that the model favours looks just like one that the features partly cannot see, so it mostly stands.
    logits[:, 0] += 1
    assert crowd.accuracy(labels(scores_from(scale(10 * logits, axis=1)), vectors)) > crowd.accuracy(logits.argmax(1))


def test_class_names_mend_the_mistakes_that_features_learn_and_wrong_names_count_for_nothing():
    crowd = Crowd()
    vectors, names = crowd.features(4), np.eye(4, 8, dtype=np.float32)
    # Its mistakes follow a direction of the features that says nothing of the class.
    votes = votes_from([np.where(vectors[:, 7] > 0.3, (crowd.truth + 1) % 4, crowd.truth)])
    assert crowd.accuracy(labels(votes, vectors, names)) > crowd.accuracy(labels(votes, vectors)) + 0.2
    wrong = fitted(votes, vectors, np.roll(names, 2, axis=0))
    assert wrong.names_agreement == 0
    assert np.mean(wrong.beliefs.best == labels(votes, vectors)) > 0.98


def test_answers_show_which_of_two_voters_is_right():
    crowd = Crowd()
    votes = votes_from([crowd.voter(0.4), crowd.voter(0.98)])
    taught = labels(votes, checked=np.where(np.arange(600) < 100, crowd.truth, -1))
    assert np.array_equal(taught[:100], crowd.truth[:100])
    assert crowd.accuracy(taught) > 0.95 > 0.8 > crowd.accuracy(labels(votes))


def test_a_large_crowd_without_names_is_taken_at_its_word():
    counts = np.random.default_rng(0).multinomial(50, [0.4, 0.3, 0.2, 0.1], 300) + 1
    tallies = replace(scores_from(counts), voters=np.full(counts.size, NO_VOTER), voter_names=())
    clear = np.diff(np.sort(counts))[:, -1] > 4
    assert np.array_equal(labels(tallies)[clear], counts.argmax(axis=1)[clear])


def test_large_data_takes_other_paths_to_the_same_result(monkeypatch):
    crowd = Crowd()
    votes = votes_from([np.where(crowd.rng.random(600) < 0.7, crowd.voter(each), -1) for each in (0.9, 0.8, 0.7, 0.3)])
    whole = labels(votes)
    monkeypatch.setattr("hf_clsp.resolving.shortlist._CELLS_PER_CHUNK", 1000)
    monkeypatch.setattr(copies, "_MOST_PAIRS", 3000)
    assert np.mean(labels(votes) == whole) > 0.99


def test_listing_ten_classes_of_each_row_gives_the_labels_of_listing_all(monkeypatch):
    crowd = Crowd(classes=16)
    votes, vectors = crowd.votes(map(crowd.voter, [0.6, 0.4])), crowd.features(4)
    short = fitted(votes, vectors).beliefs
    monkeypatch.setattr("hf_clsp.resolving.shortlist.MOST_BELIEFS", 16)
    assert np.mean(short.best == labels(votes, vectors)) > 0.98
    assert crowd.accuracy(short.best) > 0.9
    assert short.to_matrix().sum(axis=1) == pytest.approx(np.ones(600), abs=1e-5)


def test_the_features_opinion_of_a_row_ignores_that_rows_own_label():
    crowd = Crowd(200)
    features, beliefs = features_of(crowd.features(2)), np.eye(4, dtype=np.float32)[crowd.truth]
    other = np.flatnonzero(crowd.truth != crowd.truth[0])[0]
    changed = beliefs.copy()
    changed[0] = beliefs[other]
    before, after = (features.learn(csr_array(each))(slice(None)) for each in (beliefs, changed))
    # Only the class shares move it.
    assert np.abs(before - after)[:, 0].max() < 0.05 < 0.3 < np.abs(before - after).max()


def test_the_weighings_gradient_is_that_of_its_loss(monkeypatch):
    rng, losses = np.random.default_rng(0), []

    def watched(loss, *args, **options):
        losses.append(loss)
        return minimize(loss, *args, **options)

    monkeypatch.setattr("scipy.optimize.minimize", watched)
    weigh(rng.normal(size=(2, 30, 3)).astype(np.float32), rng.dirichlet(np.ones(3), 30).astype(np.float32))
    point = np.array([0.7, 0.4, 0.3, 0.1, -0.2, 0.3])
    assert losses[0](point)[1] == pytest.approx(approx_fprime(point, lambda at: losses[0](at)[0], 1e-3), abs=0.03)


@settings(max_examples=60)
@given(st.data(), st.integers(2, 6), st.sampled_from([1, 2, 3, 4, 12]), st.booleans())
def test_any_votes_give_probabilities(data, rows, classes, has_features):
    vote = st.tuples(
        st.integers(0, rows - 1),
        st.integers(-1, 2),
        st.integers(0, classes - 1),
        st.sampled_from([np.nan, 0, 0.2, 1, 7, -3]),
    )
    table = np.array(sorted(data.draw(st.lists(vote, max_size=14)))).reshape(-1, 4).T
    votes = Votes(*table[:3].astype(int), table[3].astype(np.float32), ("a", "b", "c"), rows, classes)
    checked = np.array(data.draw(st.lists(st.sampled_from([-1, -1, 0]), min_size=rows, max_size=rows)))
    vectors = np.random.default_rng(0).integers(2, size=(rows, 2)).astype(np.float32) if has_features else None
    names = None if vectors is None else np.eye(classes, 2, dtype=np.float32)
    with np.errstate(divide="raise", invalid="raise", over="raise"):
        found = fitted(votes, vectors, names, checked).beliefs.to_matrix()
        voters = describe_voters(votes, Beliefs.from_matrix(found), CLASSES * 3)
    assert found.sum(axis=1) == pytest.approx(np.ones(rows), abs=1e-5)
    assert np.all(found[checked == 0, 0] > 0.99)
    assert all(0 <= voter.accuracy <= 1 for voter in voters)


def test_the_majority_counts_tallies_and_only_a_models_best_label():
    rows, voters, said = np.array([[0, -1, 0], [0, -1, 1], [1, 0, 2], [1, 0, 3], [1, 1, 1]]).T
    votes = Votes(rows, voters, said, np.float32([2, 5, 0.1, 0.9, np.nan]), ("model", "ann"), 3, 4)
    assert as_lists(most_voted(votes)) == [[1], [1, 3], []]
    assert {tuple(majority_labels(votes, seed)[:2]) for seed in range(20)} == {(1, 1), (1, 3)}
    assert majority_credit(most_voted(votes), np.array([0, 1, 2])).tolist() == [0, 0.5, 0.25]


def test_voters_are_described_by_accuracy_and_habits():
    crowd = Crowd()
    poor, confuser = crowd.voter(0.6), np.where(crowd.truth == 1, 2, crowd.truth)
    confuser[::2] = crowd.truth[::2]
    rule, lazy = np.where(crowd.truth == 3, 3, -1), np.where(np.arange(600) % 10, 0, crowd.voter(0.25))
    votes = votes_from([*map(crowd.voter, [0.8] * 3), poor, poor, confuser, rule, lazy])
    voters = {each.name: each for each in describe_voters(votes, Beliefs.from_matrix(np.eye(4)[crowd.truth]), CLASSES)}
    assert (voters["3"].votes, voters["3"].accuracy) == (600, pytest.approx(crowd.accuracy(poor)))
    assert "mostly votes like '4'" in voters["3"].habits
    assert voters["5"].habits == ["often says 'bird' for 'dog'"]
    assert voters["6"].habits == ["only says 'fish'"]
    assert voters["7"].habits == ["no better than chance", f"says 'cat' in {np.mean(lazy == 0):.0%} of its votes"]
    assert voters["0"].habits == []


@pytest.mark.parametrize(("classes", "teams"), [(10, 30), (12, 4)], ids=["sorted batches", "teams"])
def test_which_rows_a_voter_saw_is_not_how_well_it_answers(classes, teams):
    crowd = Crowd(1500, classes=classes)
    team = np.argsort(np.argsort(crowd.truth)) * teams // 1500
    votes = crowd.votes(np.where(team == number // 3, crowd.voter(0.9), -1) for number in range(3 * teams))
    assert crowd.accuracy(labels(votes)) >= crowd.majority(votes) > 0.95


def test_many_classes_and_workers_with_a_few_votes_each():
    crowd = Crowd(1000, classes=200)
    votes = replace(crowd.votes(map(crowd.voter, [0.8] * 3)), voter_names=tuple(map(str, range(700))))
    votes = replace(votes, voters=crowd.rng.integers(700, size=3000))
    assert crowd.accuracy(labels(votes)) > crowd.majority(votes) - 0.015


def test_single_votes_stand_however_unequal_the_classes_are():
    crowd = Crowd(1000, classes=30, shares=0.8 ** np.arange(30))
    said = crowd.voter(0.95)
    assert np.array_equal(labels(crowd.votes([said])), said)


@pytest.mark.parametrize("weak", [5, 6, 12])
def test_weak_votes_without_a_name_do_not_drown_good_voters(weak):
    crowd = Crowd()
    votes = crowd.votes(map(crowd.voter, [0.92] * 2 + [0.45] * weak))
    nameless = replace(votes, voters=np.where(votes.voters < 2, votes.voters, NO_VOTER), voter_names=("a", "b"))
    assert crowd.accuracy(labels(nameless)) > 0.95


def test_a_good_voter_beats_one_that_always_gives_the_same_answer():
    crowd = Crowd()
    good = crowd.voter(0.9)
    assert np.array_equal(labels(crowd.votes([good, 0 * good])), good)


def test_a_rule_that_names_the_usual_class_everywhere_keeps_the_rows_that_no_other_rule_claims():
    crowd = Crowd(1000, classes=2, shares=[87, 13])
    rules = [np.where(crowd.rng.random(1000) < np.where(crowd.truth, 0.35, 0.003), 1, -1) for _ in range(5)]
    votes = crowd.votes([*rules, 0 * crowd.truth])
    assert crowd.accuracy(labels(votes)) >= crowd.majority(votes) > 0.9


def test_several_models_scores_are_as_good_as_their_mean():
    crowd = Crowd(2000, shares=[4, 3, 2, 1])
    models = [softmax(lead * np.eye(4)[crowd.truth] + crowd.rng.normal(size=(2000, 4)), 1) for lead in (1, 1.2, 1.5)]
    assert crowd.accuracy(labels(scores_from(*models))) > crowd.accuracy(sum(models).argmax(axis=1)) - 0.005


@pytest.mark.parametrize("separation", [None, 1])
def test_calibrated_scores_do_not_flood_a_rare_class(separation):
    crowd = Crowd(2000, classes=2, shares=[98, 2])
    logits = 2 * (2 * np.eye(2)[crowd.truth] + crowd.rng.normal(size=(2000, 2))) + np.log([98, 2])
    found = labels(scores_from(softmax(logits, axis=1)), separation and crowd.features(separation))
    assert crowd.accuracy(found) > crowd.accuracy(logits.argmax(axis=1)) - 0.005


@pytest.mark.parametrize("looks_like", [[0], [0, 1, 2, 3]], ids=["one class", "any class"])
def test_features_do_not_vote_away_a_class_that_they_cannot_see(looks_like):
    crowd = Crowd(1500, classes=5, shares=[24, 24, 24, 24, 3])
    said, is_rare = crowd.voter(0.95), crowd.truth == 4
    vectors = crowd.features(5, np.where(is_rare, crowd.rng.choice(looks_like, 1500), crowd.truth))
    found = labels(crowd.votes([said]), vectors)
    assert np.sum(found[is_rare] == 4) >= 0.8 * np.sum(said[is_rare] == 4)
    assert crowd.accuracy(found) > crowd.accuracy(said)


@pytest.mark.parametrize("seed", range(4))
def test_equal_voters_on_two_equal_classes_give_the_majority(seed):
    crowd = Crowd(seed=seed, classes=2)
    votes = crowd.votes(map(crowd.voter, [0.7] * 5))
    assert crowd.accuracy(labels(votes)) >= crowd.majority(votes) - 0.01


@pytest.mark.parametrize("classes", [2, 3])
def test_a_voter_who_only_sees_the_doubtful_rows_spoils_no_others(classes):
    crowd = Crowd(classes=classes)
    first, second = crowd.voter(0.9), crowd.voter(0.9)
    with_ties_broken = crowd.votes([first, second, np.where(first != second, crowd.voter(0.95), -1)])
    assert crowd.accuracy(labels(with_ties_broken)) >= crowd.majority(with_ties_broken) - 0.01
    is_right = first == crowd.truth
    with_corrections = crowd.votes([first, np.where(is_right, -1, crowd.truth)])
    assert np.array_equal(labels(with_corrections)[is_right], first[is_right])
