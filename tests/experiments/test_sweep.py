from pathlib import Path
from unittest.mock import Mock

import pytest

import hf_clsp
from hf_clsp.experiments import sweep
from tests.support.data import blobs, written


def test_one_search_gives_what_each_pruning_would(monkeypatch):
    data, search = blobs(), Mock(wraps=sweep.nearest_neighbours)
    monkeypatch.setattr(sweep, "nearest_neighbours", search)
    results = hf_clsp.sweep(data, k=[3, 20], tau=[0.2, 1])["results"]
    assert search.call_count == 1
    assert [(each["k"], each["tau"]) for each in results] == [(3, 0.2), (3, 1), (20, 0.2), (20, 1)]
    for each in [*results, *hf_clsp.sweep(data, coverage=[0.4, 1])["results"]]:
        metrics = hf_clsp.prune(data, **{name: each[name] for name in ("method", "k", "tau", "coverage")}).metrics
        assert all(each[key] == pytest.approx(metrics[key]) for key in ("alpha", "beta", "f1", "f_half"))


@pytest.mark.parametrize("has_labels", [True, False])
def test_the_default_sweep_fits_small_data_and_draws_both_methods(cli, has_labels):
    blobs(25).remove_columns([] if has_labels else ["label"]).to_parquet("data.parquet")
    facts = cli("sweep", "data.parquet", "--out", "plots.html")
    assert {each["method"] for each in facts["results"]} == {"clsp", "adaptive"}
    assert [each["k"] for each in facts["distinguishability"]] == [5, 10, 20, 24]
    assert all((each["alpha"] is not None) == has_labels for each in facts["results"])
    assert Path("plots.html").read_text(encoding="utf-8").count("<svg") == (8 if has_labels else 3)
    assert ("unknown" in cli.text("sweep", "data.parquet", "--k", "3,5", "--tau", "0.5")) != has_labels


def test_lines_that_coincide_share_one_name():
    hf_clsp.sweep(blobs(), k=[3, 20], tau=[0.1, 0.2, 0.3, 1], file="plots.html")
    assert "τ 0.1 to τ 0.3" in Path("plots.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--k 5,120", "Choose a k of at most 119"),
        ("--k five", "'five'"),
        ("--tau 0.5,2", "from 0 to 1"),
        ("--tau 0.5 --coverage 0.5", "Give one of them"),
        ("--out plots.png", "'.html'"),
        ("--out mine.html", "--overwrite"),
    ],
)
def test_a_bad_sweep_is_refused(cli, flags, message):
    blobs().to_parquet("data.parquet")
    mine = written("mine.html", "mine")
    assert message in cli.fails("sweep", "data.parquet", *flags.split())
    assert mine.read_text() == "mine"
