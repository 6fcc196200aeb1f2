"""The commands for the paper's tables, at a tiny size."""

from pathlib import Path

import pytest
from datasets import DatasetDict

import hf_clsp
from hf_clsp.core.manifest import read_manifests
from hf_clsp.core.presets import PRESETS
from hf_clsp.experiments import reproduce as workflow
from hf_clsp.experiments.paper_tables import TABLES, papers_figure, recipe_name
from hf_clsp.training import train as training
from hf_clsp.training.plan import plan_training
from tests.support.data import TESTS, pictures, write_splits, written
from tests.support.layouts import write_tiny_imagenet

SMALL = ["--out", "out", "--encoder", "pixels", "--image-size", 32, "--model", "convnet", "--epochs", 1]
SOURCES = {
    "cifar10": lambda: write_splits(DatasetDict(train=pictures(60), test=pictures(8, seed=1)), "source"),
    "tiny-imagenet": lambda: write_tiny_imagenet("source", 24),
}


@pytest.fixture
def reproduce(cli):
    return lambda number, *words: cli("reproduce", number, *SMALL, *words)["figures"]


def test_every_cell_of_every_table_has_a_recipe_for_its_method():
    tables = [table for table in TABLES.values() if table.accuracies]
    cells = {(recipe_name(preset, name), name) for each in tables for preset in each.presets for name in each.columns}
    assert len(cells) == 45
    for recipe, method in cells:
        assert plan_training(method=method, recipe=recipe).kind == "images"


def test_a_published_recipe_is_found_by_name_unless_a_file_has_that_name():
    expected = plan_training(recipe=TESTS.parent / "trainers/recipes/cifar10/pico.yaml")
    extending = written("mine.yaml", "extends: cifar10/pico")
    for recipe in ("cifar10/pico", "CIFAR10/PiCO.yaml", "trainers/recipes/cifar10/pico.yaml", extending):
        assert plan_training(recipe=recipe) == expected
    assert plan_training(recipe=written("cifar10/pico", "method: cc")).method == "cc"
    for missing in ("cifar10/piko", "sgd.yaml"):
        with pytest.raises(hf_clsp.InputError, match=r"no recipe .*BENCHMARK/METHOD.*'tiny-imagenet'"):
            plan_training(recipe=missing)


def test_the_papers_figures_cover_every_cell_but_pop_in_table_7():
    missing = {
        (number, column)
        for number, table in TABLES.items()
        for preset in table.presets
        for column in table.columns
        for measure in [f"{name}_{kind}" for name in table.accuracies for kind in ("original", "pruned")]
        or [{4: "beta", 6: "f_half"}[number]]
        if papers_figure(number, preset, column, measure) is None
    }
    assert missing == {(7, "pop")}
    assert papers_figure(3, PRESETS["cifar10-lt100-uniform-0.3"], "cc", "test_accuracy_pruned") == "70.48"
    assert papers_figure(2, PRESETS["voc"], "lwc", "transductive_accuracy_original") == "64.46"


@pytest.mark.parametrize(
    ("first", "second", "benchmark", "setting", "papers"),
    [
        (1, 7, "cifar10", "cifar10-uniform-0.6", [71.16, 84.62, 96.47, 97.21]),
        (3, 8, "cifar10", "cifar10-lt50-uniform-0.5", [59.9, 66.85, 47.92, 64.94]),
        (10, 9, "tiny-imagenet", "tiny-imagenet-instance-dependent", [61.06, 62.11, 63.7, 64.27]),
    ],
)
def test_two_tables_share_their_data_and_runs(reproduce, monkeypatch, first, second, benchmark, setting, papers):
    words = ["--source", f"{benchmark}={SOURCES[benchmark]()}", "--only", setting, "--methods", "cc,cr"]
    figures = reproduce(first, *words)
    assert [(each["setting"], each["column"], each["measure"]) for each in figures] == [
        (setting, method, f"test_accuracy_{kind}") for method in ("cc", "cr") for kind in ("original", "pruned")
    ]
    assert [each["paper"] for each in figures] == papers
    config = PRESETS[setting].config
    assert set(read_manifests(*Path("out/data").iterdir())) == {config, f"{config}-original"}
    monkeypatch.setattr(training, "_run", lambda *_: pytest.fail("trained again"))
    monkeypatch.setattr(workflow, "build_presets", lambda *_, **__: pytest.fail("built again"))
    assert reproduce(first, *words) == figures
    assert reproduce(second, *words)[1]["measure"] == "transductive_accuracy_pruned"


def test_table_2_on_real_photographs(reproduce, real_data):
    figures = reproduce(2, "--source", f"voc={real_data / 'voc2007-sample.tar'}", "--methods", "records")
    assert [each["measure"] for each in figures] == [
        f"{kind}_accuracy_{sets}" for kind in ("test", "transductive") for sets in ("original", "pruned")
    ]
    assert figures[2]["ours"] > 25


def test_tables_4_and_6_describe_the_same_pruning(reproduce, cli):
    source = ["--source", f"cifar10={SOURCES['cifar10']()}"]
    text = cli.text("reproduce", 4, *SMALL, *source, "--only", "cifar10-uniform-0.4", "--limit", 40)
    heading, _, row = ([cell.strip() for cell in line.split("|")[1:-1]] for line in text.splitlines() if "|" in line)
    assert heading[3::2] == ["The paper's"] * 4
    assert (row[:2], row[3::2]) == (["cifar10-uniform-0.4", "40"], ["4.6", "2.1", "0.18", "0.69"])
    assert "pruned with pixels" in text
    assert "is a trial (--encoder pixels" in text

    words = [*source, "--only", "cifar10"]
    ours = [each["ours"] for each in reproduce(4, *words)]
    pairs = zip(ours[2::4], ours[3::4], strict=True)
    expected = [100 * hf_clsp.metrics.f_score(alpha / 100, beta, weight=0.5) for alpha, beta in pairs]
    assert len(expected) == 4
    assert [each["ours"] for each in reproduce(6, *words, "--encoders", "pixels")] == pytest.approx(expected)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ((2,), "--source voc=PATH"),
        ((1, "--only", "voc"), "Table 1 has no 'voc'"),
        ((1, "--source", "x"), "NAME=PATH"),
        ((1, "--source", "cifar100=gone"), "no file or folder"),
        ((1, "--methods", "cc,piko"), "Unknown method 'piko'"),
        ((1, "--model", "resnet19"), "Unknown model 'resnet19'"),
        ((4, "--only", "cifar10", "--methods", "cc"), "trains no models"),
        ((1, "--encoders", "clip"), "is for Table 6"),
    ],
)
def test_mistakes_end_before_any_download(cli, hub, words, message):
    assert message in cli.fails("reproduce", words[0], *SMALL, *words[1:])
    assert hub.requests == []
