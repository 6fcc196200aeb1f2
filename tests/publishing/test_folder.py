import json
import shutil
from pathlib import Path

import pytest
from datasets import ClassLabel, List, Value, get_dataset_config_names, load_dataset
from huggingface_hub import DatasetCard

import hf_clsp
from hf_clsp import InputError
from hf_clsp.publishing import folder as writing
from tests.support.data import CLASSES, blob_splits, blobs, snapshot, typed_dataset


def test_plain_datasets_reads_the_format():
    result = hf_clsp.prune(blob_splits(), k=5, tau=0.6)
    result.save("out")
    loaded = load_dataset("out")
    assert {split: dataset[:] for split, dataset in loaded.items()} == {s: d[:] for s, d in result.dataset.items()}
    assert loaded["train"].features == {
        "embedding": List(Value("float32"), length=8),
        "candidates": List(ClassLabel(names=CLASSES)),
        "original_candidates": List(ClassLabel(names=CLASSES)),
        "label": ClassLabel(names=CLASSES),
    }
    manifest = json.loads(Path("out/default/metrics.json").read_text())
    assert (manifest["format_version"], manifest["settings"], manifest["metrics"]) == (
        1,
        result.settings,
        result.metrics,
    )
    assert f"| β | {result.metrics['beta']:.3f} |" in Path("out/README.md").read_text()


def test_the_same_data_gives_the_same_files():
    for folder in ("one", "two"):
        hf_clsp.prune(blob_splits(), k=5).save(folder)
    assert snapshot("one") == snapshot("two")


def test_a_rewritten_config_has_no_stale_rows_or_shards(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(writing, "BYTES_PER_SHARD", 2000)
        patch.setattr(writing, "_BYTES_PER_ROW_GROUP", 700)
        hf_clsp.save(blob_splits(), "out")
    assert len(list(Path("out/default").glob("train-*.parquet"))) > 2
    assert load_dataset("out")["train"]["embedding"][:] == blobs()["embedding"][:]
    hf_clsp.save(blobs(7), "out")
    assert load_dataset("out").num_rows == {"train": 7}
    assert len(list(Path("out/default").glob("*.parquet"))) == 1


def test_the_first_config_is_the_default_until_one_is_called_default():
    for rows, name in [(5, "pruned"), (6, "1.5"), (7, "pruned")]:
        hf_clsp.save(blobs(rows), "out", name)
    assert (len(load_dataset("out")["train"]), len(load_dataset("out", "1.5")["train"])) == (7, 6)
    hf_clsp.save(blobs(8), "out")
    assert (len(load_dataset("out")["train"]), len(load_dataset("out", "pruned")["train"])) == (8, 7)


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_other_configs_and_the_users_own_work_stay(newline):
    hf_clsp.save(blobs(5), "out", "first")
    hf_clsp.save(blobs(6), "out", "second")
    card = Path("out/README.md")
    edited = card.read_text().replace("---\n", "---\nlicense: mit\nmine: [1]\n", 1) + "\nMy closing words, {{ too }}.\n"
    card.write_text(
        "\ufeff" + edited.replace("<!-- hf_clsp:begin about", "# My title\n<!-- hf_clsp:begin about"), newline=newline
    )
    Path("out/second/notes.txt").write_text("mine")
    first = snapshot("out/first")

    hf_clsp.save(blobs(7), "out", "second")
    after = DatasetCard.load(card)
    assert (after.data["license"], after.data["mine"]) == ("mit", [1])
    assert after.text.startswith("# My title\n")
    assert after.text.endswith("\nMy closing words, {{ too }}.\n")
    assert (after.text.count("## Config `second`"), after.text.count("7 in train"), after.text.count("6 in train")) == (
        1,
        1,
        0,
    )
    assert snapshot("out/first") == first
    assert Path("out/second/notes.txt").read_text() == "mine"


def test_text_after_a_deleted_closing_mark_stays():
    card = hf_clsp.save(blobs(5), "out") / "README.md"
    card.write_text(card.read_text().replace("<!-- hf_clsp:end config:default -->", "My words."))
    for _ in range(2):
        hf_clsp.save(blobs(6), "out")
    assert "My words." in card.read_text()


def test_a_deleted_card_is_written_again_with_every_config():
    hf_clsp.save(blobs(5), "out", "first")
    Path("out/README.md").unlink()
    hf_clsp.save(blobs(6), "out", "second")
    assert get_dataset_config_names("out") == ["first", "second"]


def test_a_deleted_config_leaves_the_card():
    for name in ("first", "second", "third"):
        hf_clsp.save(blobs(5), "out", name)
    shutil.rmtree("out/first")
    hf_clsp.save(blobs(6), "out", "second")
    assert len(load_dataset("out")["train"]) == 6
    assert "first" not in Path("out/README.md").read_text()


def test_class_names_stay_text():
    names = [
        "<script>alert(1)</script>",
        "a|b\n# c",
        "[x](http://e.example) {{ 1 }}",
        "<!-- hf_clsp:end config:default -->",
    ]
    data = typed_dataset([[1, 0]] * 4, [[0, 1], [1, 2], [2, 3], [3, 0]], [0, 1, 2, 3], names)
    data = data.map(lambda row: {"original_candidates": row["candidates"], "candidates": [(row["label"] + 1) % 4]})
    card = (hf_clsp.save(data, "out") / "README.md").read_text()
    assert "| &lt;script&gt;alert(1)&lt;/script&gt; |" in card
    assert r"| a\|b # c |" in card
    assert r"| \[x\](http\://e.example) {{ 1 }} |" in card
    assert card.count("<!-- hf_clsp:end config:default -->") == 1
    assert load_dataset("out")["train"].features["label"].names == names


@pytest.mark.parametrize("theirs", ["out", "out/thesis.tex", "out/README.md", "out/default/metrics.json"])
def test_someone_elses_files_are_never_overwritten(theirs, tmp_path):
    Path(theirs).parent.mkdir(parents=True, exist_ok=True)
    Path(theirs).write_text('{"mine": true}')
    before = snapshot(tmp_path)
    with pytest.raises(InputError, match=r"already holds other files|is a file"):
        hf_clsp.save(blobs(), "out")
    assert snapshot(tmp_path) == before


def test_nor_is_their_subfolder_in_a_folder_of_ours():
    (hf_clsp.save(blobs(), "out") / "photos").mkdir()
    Path("out/photos/train-00000-of-00001.parquet").write_text("mine")
    with pytest.raises(InputError, match="already holds other files"):
        hf_clsp.save(blobs(), "out", "photos")


@pytest.mark.parametrize("name", ["", "..", "../up", "a/b", "a b", "x*", ".cache", "README.md", "a\n"])
def test_bad_config_names(name, tmp_path):
    with pytest.raises(InputError, match="A config cannot be called"):
        hf_clsp.save(blobs(), "out", name)
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("exists", [False, True])
def test_a_failed_write_leaves_things_as_they_were(monkeypatch, tmp_path, exists):
    if exists:
        hf_clsp.save(blobs(5), "out")
    before = (snapshot(tmp_path), sorted(tmp_path.rglob("*")))
    monkeypatch.setattr(writing, "file_digest", lambda path: Path("no/such/file").read_bytes())
    with pytest.raises(FileNotFoundError):
        hf_clsp.save(blobs(6), "out")
    assert (snapshot(tmp_path), sorted(tmp_path.rglob("*"))) == before


@pytest.mark.parametrize("renames_allowed", [0, 1, 2, 3])
def test_an_interrupted_rewrite_loads_as_the_old_dataset_or_the_new(monkeypatch, renames_allowed):
    hf_clsp.save(blob_splits(rows=5), "out")
    replace, left = Path.replace, iter(range(renames_allowed))

    def interrupted(path, target):
        if next(left, None) is None:
            raise KeyboardInterrupt
        return replace(path, target)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):  # noqa: PT012
        patch.setattr(Path, "replace", interrupted)
        hf_clsp.save(blob_splits(rows=6), "out")
    for read in (load_dataset, hf_clsp.load):
        assert read("out").num_rows in ({"train": 5, "test": 40}, {"train": 6, "test": 40})
    hf_clsp.save(blobs(7), "out")
    assert len(list(Path("out").rglob("*.parquet"))) == 1


def test_a_newer_format_is_refused_by_name():
    manifest = hf_clsp.save(blobs(), "out") / "default/metrics.json"
    manifest.write_text(manifest.read_text().replace('"format_version": 1', '"format_version": 99'))
    with pytest.raises(InputError, match=r"format version 99.* Upgrade"):
        hf_clsp.load("out")
