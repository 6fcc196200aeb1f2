"""What must not matter, on labelling jobs of any size, balance and quality."""

from dataclasses import replace

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.resolving.test_model import labels
from tests.support.votes import Crowd

ROWS = 400
few = settings(max_examples=8, derandomize=True)


@st.composite
def jobs(draw):
    """A crowd, and its voters, who each skip some rows."""
    classes, skew = draw(st.sampled_from([2, 4, 14])), draw(st.sampled_from([1, 10]))
    crowd = Crowd(ROWS, draw(st.integers(0, 1000)), classes, float(skew) ** -np.linspace(0, 1, classes))
    accuracies = draw(st.lists(st.floats(0.65, 0.9), min_size=3, max_size=6))
    return crowd, [np.where(crowd.rng.random(ROWS) < 0.9, crowd.voter(each), -1) for each in accuracies]


@few
@given(jobs(), st.booleans())
def test_the_order_of_rows_voters_and_classes_does_not_matter(job, has_features):
    crowd, voters = job
    vectors, rows = crowd.features(2), crowd.rng.permutation(ROWS)
    classes = np.append(crowd.rng.permutation(crowd.classes), -1)
    before = labels(crowd.votes(voters), vectors if has_features else None)
    after = labels(crowd.votes(classes[said[rows]] for said in voters[::-1]), vectors[rows] if has_features else None)
    assert np.mean(classes[before[rows]] != after) <= 0.01


def test_the_rows_that_stand_for_many_do_not_depend_on_the_order(monkeypatch):
    monkeypatch.setattr("hf_clsp.resolving.features._MOST_LANDMARKS", 64)
    monkeypatch.setattr("hf_clsp.resolving.weighing._CELLS_TO_FIT_ON", 0)
    monkeypatch.setattr("hf_clsp.resolving.weighing._FEWEST_ROWS_TO_FIT_ON", 100)
    crowd = Crowd()
    voters, vectors = [crowd.voter(0.6), crowd.voter(0.6)], crowd.features(1.5)
    backwards = labels(crowd.votes(said[::-1] for said in voters), vectors[::-1])
    assert np.array_equal(labels(crowd.votes(voters), vectors), backwards[::-1])


@few
@given(jobs())
def test_a_copy_a_useless_voter_or_useless_features_cost_little(job):
    crowd, voters = job
    votes, noise = crowd.votes(voters), crowd.features(0)
    names = crowd.rng.normal(size=(crowd.classes, noise.shape[1])).astype(np.float32)
    extras = voters[0], crowd.rng.integers(crowd.classes, size=ROWS), np.ones(ROWS, int)
    found = [labels(votes, noise), labels(votes, noise, names), *(labels(crowd.votes([*voters, x])) for x in extras)]
    assert min(map(crowd.accuracy, found)) >= crowd.accuracy(labels(votes)) - 0.02


@few
@given(jobs(), st.booleans())
def test_the_majority_is_never_much_better(job, has_names):
    crowd, voters = job
    votes = crowd.votes(voters)
    votes = votes if has_names else replace(votes, voters=0 * votes.voters - 1, voter_names=())
    assert crowd.accuracy(labels(votes)) >= crowd.majority(votes) - 0.02
