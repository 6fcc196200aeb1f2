"""The real huggingface_hub and datasets clients, against the loopback Hub."""

from pathlib import Path

import pytest
from datasets import load_dataset
from huggingface_hub import DatasetCard

import hf_clsp
from hf_clsp import InputError
from hf_clsp.publishing import folder as writing
from tests.support.data import blob_splits, blobs, image_bytes, pictures, snapshot, write_splits


def card_of(repo):
    return DatasetCard(repo.files["README.md"].decode())


def test_a_push_is_one_commit_that_plain_datasets_reads(hub, repo_id):
    result = hf_clsp.prune(hf_clsp.embed(hf_clsp.simulate(pictures(), "uniform:0.5"), "pixels"), k=3, tau=0.6)
    result.save("out", "pruned")
    hf_clsp.save(blob_splits(), "out", "another")
    for private_file in ("out/pruned/.cache/neighbours.npy", "out/.env", "out/pruned/notes.txt"):
        Path(private_file).write_text("not for the Hub")
    before = snapshot("out")

    commit = hf_clsp.push("out", repo_id)
    repo = hub.dataset(repo_id)
    assert (repo.commits, repo.sha) == (1, commit.oid)
    public = {path for path, content in before.items() if content != b"not for the Hub" and ".cache" not in path}
    assert set(repo.files) == public
    assert "pruned/report.html" in public
    assert f'load_dataset("{repo_id}", "pruned")' in card_of(repo).text
    assert snapshot("out") == before

    train = load_dataset(repo_id)["train"]
    assert (train.features, train["candidates"][:]) == (result.dataset.features, result.dataset["candidates"][:])
    assert image_bytes(train) == image_bytes(pictures())
    assert load_dataset(repo_id, "another").num_rows == {"train": 120, "test": 40}


def test_pushing_a_config_again_leaves_no_stale_shard_and_keeps_the_others(hub, repo_id, monkeypatch):
    hf_clsp.prune(blobs(10)).push_to_hub(repo_id, config_name="tau")
    with monkeypatch.context() as patch:
        patch.setattr(writing, "BYTES_PER_SHARD", 2000)
        hf_clsp.prune(blob_splits()).push_to_hub(repo_id, config_name="tau-2")
    repo = hub.dataset(repo_id)
    others = {path: content for path, content in repo.files.items() if path.startswith("tau/")}
    assert len(load_dataset(repo_id, "tau-2")["train"]) == 120

    hf_clsp.prune(blobs(20)).push_to_hub(repo_id, config_name="tau-2")
    assert repo.commits == 3
    assert sum(path.startswith("tau-2/") and path.endswith(".parquet") for path in repo.files) == 1
    assert others.items() <= repo.files.items()
    assert (load_dataset(repo_id).num_rows, load_dataset(repo_id, "tau-2").num_rows) == ({"train": 10}, {"train": 20})
    assert card_of(repo).text.count("## Config") == 2


def test_the_owners_text_and_the_folders_text_both_stay(hub, repo_id):
    repo = hub.add_repo(
        repo_id, {"README.md": "---\nlicense: mit\ntags: [café]\n---\n# Owner's words\n".encode(), "LICENSE": b"x"}
    )
    card = hf_clsp.save(blobs(), "out") / "README.md"
    card.write_text(
        card.read_text().replace("---\n", "---\nlicense: other\npretty_name: Mine\n", 1) + "\nLocal words.\n"
    )
    for _ in range(2):
        hf_clsp.push("out", repo_id)
    merged = card_of(repo)
    assert merged.text.startswith("# Owner's words\n")
    assert merged.text.count("Local words.") == 1
    assert (merged.data.license, merged.data.pretty_name) == ("mit", "Mine")
    assert merged.data["tags"] == ["café", "hf_clsp", "partial-label-learning"]
    assert repo.files["LICENSE"] == b"x"


def test_configs_that_datasets_pushed_stay_or_are_replaced_whole(hub, repo_id):
    blobs(5).push_to_hub(repo_id)
    blobs(6).push_to_hub(repo_id, "old")
    hf_clsp.prune(blobs(7)).push_to_hub(repo_id, "old")
    hf_clsp.prune(blobs(8)).push_to_hub(repo_id, "new")
    assert [len(load_dataset(repo_id, name)["train"]) for name in (None, "old", "new")] == [5, 7, 8]
    assert "old/train-00000-of-00001.parquet" not in hub.dataset(repo_id).files


def test_data_that_the_card_never_listed_stays_the_default(hub, repo_id):
    hub.add_repo(repo_id, snapshot(write_splits(blob_splits(), "theirs")))
    hf_clsp.prune(blobs(8)).push_to_hub(repo_id, "pruned")
    assert load_dataset(repo_id).num_rows == {"train": 120, "test": 40}
    assert load_dataset(repo_id, "pruned").num_rows == {"train": 8}


@pytest.mark.parametrize(
    "files",
    [
        {"train/cat/1.jpg": b"x"},
        {"train.json": b"[]"},
        {"a.csv": b"x", "README.md": b"---\nconfigs:\n- {config_name: a, data_files: a.csv}\n---\n"},
    ],
)
def test_data_in_another_format_cannot_share_a_repository(hub, repo_id, files):
    repo = hub.add_repo(repo_id, files)
    with pytest.raises(InputError, match="has data in another format"):
        hf_clsp.prune(blobs(8)).push_to_hub(repo_id, "pruned")
    assert repo.files == files


def test_the_folders_text_is_replaced_by_its_next_version(hub, repo_id, capsys):
    card = hf_clsp.save(blobs(), "out") / "README.md"
    generated = card.read_text()
    for licence, year in [("mit", 2021), ("cc0-1.0", 2022)]:
        card.write_text(generated.replace("---\n", f"---\nlicense: {licence}\n", 1) + f"\nCollected in {year}.\n")
        hf_clsp.push("out", repo_id)
    text = card_of(hub.dataset(repo_id)).text
    assert (text.count("Collected in"), text.count("Collected in 2022")) == (1, 1)
    assert "keeps its own 'license'" in capsys.readouterr().err


def test_a_config_is_not_put_where_another_would_read_it(hub, repo_id):
    blobs(5).push_to_hub(repo_id)
    before = hub.dataset(repo_id).sha
    with pytest.raises(InputError, match="'default' would read the files of 'data'"):
        hf_clsp.prune(blobs(8)).push_to_hub(repo_id, "data")
    assert hub.dataset(repo_id).sha == before


def test_a_commit_made_meanwhile_is_not_overwritten(hub, repo_id, waits):
    repo = hub.add_repo(repo_id)
    hub.before_commit = lambda: repo.commit({"README.md": b"Just written."})
    with pytest.raises(InputError, match="changed the repository at every try"):
        hf_clsp.prune(blobs()).push_to_hub(repo_id)
    assert repo.files == {"README.md": b"Just written."}


def test_private_data_never_lands_in_a_public_repository(hub, repo_id):
    hf_clsp.prune(blobs()).push_to_hub(repo_id, private=True)
    assert hub.dataset(repo_id).private
    public = hub.add_repo(f"{repo_id}-public")
    with pytest.raises(InputError, match="is public, so nothing was pushed"):
        hf_clsp.prune(blobs()).push_to_hub(public.name, private=True)
    assert public.commits == 0


def test_tokens(hub, repo_id, monkeypatch):
    hf_clsp.save(blobs(), "out")
    with pytest.raises(InputError, match=r"refused the token \(HTTP 401: Invalid credentials\)"):
        hf_clsp.push("out", repo_id, token="hf_wrong")
    hub.requests.clear()
    monkeypatch.delenv("HF_TOKEN")
    with pytest.raises(InputError, match=r"needs a Hugging Face token.*hf auth login"):
        hf_clsp.push("out", repo_id)
    assert hub.requests == []


def test_only_a_whole_folder_of_ours_is_pushed(hub, repo_id):
    with pytest.raises(InputError, match="not a dataset folder that hf_clsp wrote"):
        hf_clsp.push(write_splits(blob_splits(), "theirs"), repo_id)
    shard = next(hf_clsp.save(blobs(), "out").glob("default/*.parquet"))
    with pytest.raises(InputError, match="cannot name a Hub repository"):
        hf_clsp.push("out", "a/b/c")
    shard.write_bytes(shard.read_bytes()[:-20])
    with pytest.raises(InputError, match="cut short"):
        hf_clsp.push("out", repo_id)
    assert hub.requests == []
