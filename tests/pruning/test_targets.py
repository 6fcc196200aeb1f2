"""How far `prune` goes: automatically, to a coverage, or within an error budget."""

import numpy as np
import pytest

import hf_clsp
from tests.support.data import blobs, typed_dataset


def sets_of(result):
    return result.dataset["candidates"][:]


def relabelled(data, labels):
    return typed_dataset(data["embedding"][:], data["candidates"][:], labels)


def test_with_no_setting_the_adaptive_method_chooses_and_promises_nothing():
    result = hf_clsp.prune(blobs(300))
    assert (result.settings["method"], result.settings["k"], result.choice["by"]) == ("adaptive", 30, "automatic")
    assert result.metrics["beta"] == pytest.approx(result.choice["coverage"], abs=0.01)
    assert result.metrics["beta"] > 0.7
    assert result.metrics["alpha"] < 0.01
    assert "no guarantee" in " ".join(str(result).split())


@pytest.mark.parametrize(
    "setting", [{}, {"coverage": 0.9, "ties": "exact"}, {"tau": 0.5}, {"method": "clsp", "coverage": 0.9}], ids=str
)
def test_no_score_and_no_choice_depends_on_true_labels(setting):
    data = blobs()
    results = [
        hf_clsp.prune(relabelled(data, labels), **setting)
        for labels in (data["label"][:], [(label + 1) % 4 for label in data["label"]], None)
    ]
    assert results[0].metrics["labels_removed"] > 0
    for other in results[1:]:
        assert (sets_of(other), other.choice) == (sets_of(results[0]), results[0].choice)
        for name, scores in other._search.evidence.named_scores.items():
            assert np.array_equal(scores, results[0]._search.evidence.named_scores[name])


def test_a_budget_lets_true_labels_choose_the_cut_but_not_the_order():
    data = blobs()
    misleading = [row[-1] for row in data["candidates"]]
    result = hf_clsp.prune(relabelled(data, misleading), max_error=0.2)
    assert 0 < result.metrics["beta"] < hf_clsp.prune(data, max_error=0.2).metrics["beta"]
    assert result.metrics["alpha"] < result.choice["alpha_bound"] <= 0.2
    assert sets_of(result) == sets_of(hf_clsp.prune(data.remove_columns("label"), coverage=result.metrics["beta"]))
    assert f"α ≤ {result.choice['alpha_bound']:.2%} with 95% confidence" in str(result)


@pytest.mark.parametrize("target", [{"coverage": 0.8}, {"max_error": 0.05}], ids=str)
def test_the_papers_rule_reports_a_tau_that_repeats_its_cut(target):
    result = hf_clsp.prune(blobs(), k=10, **target)
    assert 0 < result.metrics["beta"] <= target.get("coverage", 1)
    assert sets_of(hf_clsp.prune(blobs(), k=10, tau=result.settings["tau"])) == sets_of(result)


def test_the_papers_rule_says_when_its_first_jump_is_too_far():
    result = hf_clsp.prune(blobs(), method="clsp", coverage=0.05)
    assert result.metrics["beta"] == 0
    assert result.choice["mildest_beta"] == result.reprune(tau=0.01).metrics["beta"]
    assert "Nothing was removed, so β is 0" in str(result)


def test_a_new_target_needs_no_new_search_and_a_tau_selects_the_papers_rule(monkeypatch):
    settings = [{"coverage": 0.3}, {"max_error": 0.05}, {"tau": 0.4}, {"tau": 0.4, "ties": "exact"}, {"ties": "exact"}]
    result, fresh = hf_clsp.prune(blobs()), [hf_clsp.prune(blobs(), **setting) for setting in settings]
    monkeypatch.delattr("hf_clsp.neighbours.cache.find_neighbours")
    monkeypatch.delattr("hf_clsp.resolving.set_beliefs.beliefs")
    for setting, expected in zip(settings, fresh, strict=True):
        again = result.reprune(**setting)
        assert (sets_of(again), again.settings) == (sets_of(expected), expected.settings)


@pytest.mark.parametrize("rows", [2, 6])
def test_a_tiny_dataset_is_saved_unpruned(rows):
    result = hf_clsp.prune(blobs(rows))
    assert (result.settings["k"], result.metrics["beta"]) == (rows - 1, 0)
    assert (result.save("out") / "default/report.html").is_file()


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--max-error 0.02", "at least 149 audited rows, and the training split has only 120"),
        ("--max-error 0.05", "at least 59 audited rows, and this data has 0. The labels of 58 other rows do not count"),
        ("--max-error 0.05 --method clsp", "at least 59 audited rows"),
        ("--max-error 2", "For 2%, write 0.02"),
        ("--max-error nan", "above 0 and below 1"),
        ("--coverage 1.5", "coverage must be a number from 0 to 1"),
        ("--coverage 0.5 --tau 0.5", "Give one of them"),
        ("--method adaptive --tau 0.5", "The adaptive method takes --coverage"),
    ],
)
def test_a_target_that_cannot_be_met_is_refused_before_the_search(cli, monkeypatch, tmp_path, flags, message):
    data = blobs()
    relabelled(data, data["label"][:58] + [None] * 62).to_parquet("data.parquet")
    monkeypatch.delattr("hf_clsp.neighbours.cache.find_neighbours")
    assert message in cli.fails("prune", "data.parquet", *flags.split(), "--out", "out")
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("file", "least_beta", "papers_alpha", "beta_to_reach"),
    [("lost", 0.4, 0.0829, 0.95), ("MSRCv2", 0.2, 0.1104, 0.48), ("FG-NET", 0, 0.0419, 0.071)],
)
def test_the_defaults_on_real_sets(real_data, file, least_beta, papers_alpha, beta_to_reach):
    """`beta_to_reach` is at the α of the paper's rule."""
    result = hf_clsp.prune(hf_clsp.load(real_data / f"mat/{file}.mat"))
    assert result.metrics["alpha"] <= 0.05
    assert result.metrics["beta"] >= least_beta
    assert result.reprune(coverage=beta_to_reach).metrics["alpha"] <= papers_alpha
