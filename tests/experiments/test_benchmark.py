import json
import runpy
import sys
from pathlib import Path

import pytest
from datasets import ClassLabel, DatasetDict, get_dataset_config_names, load_dataset

from hf_clsp.core.presets import PRESETS
from hf_clsp.embedding import shards
from tests.support.data import TESTS, blob_splits, pictures, snapshot, write_splits
from tests.support.layouts import voc_object, write_devkit, write_tiny_imagenet


def test_presets_are_tables_4_and_5(cli):
    listed = cli("presets")
    assert {
        name: (entry["simulation"], entry["k"], entry["tau"])
        for name, entry in listed.items()
        if not entry["imbalance"]
    } == {
        "cifar10-uniform-0.4": ("uniform:0.4", 150, 0.6),
        "cifar10-uniform-0.6": ("uniform:0.6", 150, 0.6),
        "cifar10-label-dependent": ("label-dependent", 50, 0.6),
        "cifar10-instance-dependent": ("instance-dependent:0.4", 5, 0.2),
        "cifar100-uniform-0.05": ("uniform:0.05", 150, 0.6),
        "cifar100-uniform-0.1": ("uniform:0.1", 150, 0.6),
        "cifar100-hierarchical": ("hierarchical:0.5", 150, 0.6),
        "cifar100-instance-dependent": ("instance-dependent:0.04", 5, 0.2),
        "tiny-imagenet-uniform-0.01": ("uniform:0.01", 150, 0.4),
        "tiny-imagenet-uniform-0.05": ("uniform:0.05", 150, 0.4),
        "tiny-imagenet-instance-dependent": ("instance-dependent:0.04", 50, 0.2),
        "voc": (None, 5, 0.1),
    }
    long_tailed = [entry for entry in listed.values() if entry["imbalance"]]
    assert (len(long_tailed), {(entry["k"], entry["tau"]) for entry in long_tailed}) == (8, {(50, 0.2)})
    assert all(entry["credit"] and entry["paper"] and entry["encoder"] == "blip2" for entry in listed.values())


def cifar100(rows):
    data = pictures(rows).rename_column("label", "fine_label")
    return data.add_column(
        "coarse_label", [label // 2 for label in data["fine_label"]], feature=ClassLabel(num_classes=2)
    )


def test_a_preset_reads_its_hub_dataset_and_names_blip2(cli, hub):
    hub.add_repo("uoft-cs/cifar100", snapshot(write_splits(DatasetDict(train=cifar100(24), test=cifar100(4)), "hub")))
    hub.repos.pop(("models", "Salesforce/blip2-itm-vit-g"), None)
    facts = cli("prune", "--preset", "cifar100-hierarchical", "--k", 4, "--encoder", "pixels", "--out", "out")
    assert (facts["settings"]["k"], facts["settings"]["tau"], facts["provenance"]["source"]["name"]) == (
        4,
        0.6,
        "uoft-cs/cifar100",
    )
    assert all(
        label // 2 == row["coarse_label"]
        for row in load_dataset("out")["train"]
        for label in row["original_candidates"]
    )
    assert "| Preset | cifar100-hierarchical, from Tables 4 and 5" in Path("out/README.md").read_text()
    assert "Salesforce/blip2-itm-vit-g" in cli.fails(
        "prune", "--preset", "cifar100-hierarchical", "--k", 4, "--out", "out"
    )


def test_a_preset_on_a_local_copy_with_embeddings(cli):
    facts = cli(
        "prune", write_splits(blob_splits(rows=800), "copy"), "--preset", "cifar10-lt50-uniform-0.3", "--out", "out"
    )
    assert (facts["settings"]["k"], facts["provenance"]["candidates"]["imbalance"]) == (50, 50)
    assert "not on the Hub" in cli.fails("prune", "--preset", "voc", "--out", "out")
    assert "'cifar10-uniform-0.4'" in cli.fails("prune", "--preset", "cifar10", "--out", "out")
    assert "Give a SOURCE" in cli.fails("prune", "--out", "out")


SOURCES = {
    "cifar10": lambda: write_splits(DatasetDict(train=pictures(40), test=pictures(4)), "source"),
    "cifar100": lambda: write_splits(DatasetDict(train=cifar100(40), test=cifar100(4)), "source"),
    "tiny_imagenet": lambda: write_tiny_imagenet("source", 24),
    "voc": lambda: write_devkit(
        "source", {name: [voc_object("cat"), voc_object("dog", (21, 1, 40, 20))] for name in "abcd"}
    ),
}


@pytest.mark.parametrize("script", sorted(TESTS.parent.glob("dataset_scripts/*.py")), ids=lambda path: path.stem)
def test_each_script_embeds_once_and_publishes_every_config(script, hub, repo_id, monkeypatch, capsys):
    embedded, embed_shard = [], shards._embed_shard

    def watched(shard, *rest, **options):
        embedded.append(shard.split)
        embed_shard(shard, *rest, **options)

    monkeypatch.setattr(shards, "_embed_shard", watched)
    words = [
        SOURCES[script.stem](),
        "--encoder",
        "pixels",
        "--image-size",
        2,
        "--out",
        "out",
        "--push-to-hub",
        repo_id,
        "--json",
    ]
    monkeypatch.setattr(sys, "argv", [script.name, *map(str, words)])
    with pytest.raises(SystemExit) as finished:
        runpy.run_path(str(script), run_name="__main__")
    printed = capsys.readouterr()
    assert finished.value.code == 0, printed.err

    configs = [preset.config for preset in PRESETS.values() if preset.benchmark == script.stem.replace("_", "-")]
    assert list(json.loads(printed.out)["configs"]) == configs
    assert set(get_dataset_config_names(repo_id)) == {*configs, *(f"{name}-original" for name in configs)}
    assert (hub.dataset(repo_id).commits, embedded.count("train")) == (1, 1)
    default, original = load_dataset(repo_id)["train"], load_dataset(repo_id, f"{configs[0]}-original")["train"]
    assert default["original_candidates"][:] == original["candidates"][:]
    assert default["candidates"][:] == load_dataset("out", configs[0])["train"]["candidates"][:]
    assert b"edited" not in hub.dataset(repo_id).files["README.md"]
