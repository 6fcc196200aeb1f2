"""`Embedder` and `Pruner` inside `map`."""

import pickle
from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

import faiss
import numpy as np
import PIL.Image
import pytest
from datasets import Dataset, DatasetDict, Image, List, Value, load_dataset, load_from_disk

import hf_clsp
from hf_clsp import Embedder, InputError, Pruner
from hf_clsp.core.vectors import normalise
from hf_clsp.dataset.internals import Hasher, maps_tables_beside_an_index
from hf_clsp.embedding import shards
from tests.support.data import (
    CLASSES,
    blob_splits,
    blobs,
    encoded,
    image_bytes,
    image_dataset,
    named_sets,
    pictures,
    typed_dataset,
    vectors_of,
)
from tests.support.training import tiny_model

BY_POSITION = {"batched": True, "with_indices": True}
SETS = ["candidates", "original_candidates"]


@pytest.fixture
def embedded_rows(monkeypatch):
    sizes, convert = [], shards._as_vectors
    monkeypatch.setattr(shards, "_as_vectors", lambda output, count: sizes.append(count) or convert(output, count))
    return sizes


def letters(texts):
    return [[text.count("a"), text.count("b"), 1] for text in texts]


def unit_blobs(rows=120):
    """With runs of equal vectors, shorter and longer than any search's spare hits."""
    data = blobs(rows)
    vectors = normalise(vectors_of(data))
    vectors[10:13], vectors[40:70:2] = vectors[0], vectors[1]
    return typed_dataset(vectors, data["candidates"][:], data["label"][:])


def assert_same_sets(mapped, pruned):
    assert mapped.select_columns(SETS)[:] == pruned.select_columns(SETS)[:]
    typed = SETS if maps_tables_beside_an_index() else SETS[:1]
    assert mapped.select_columns(typed).features == pruned.select_columns(typed).features


def test_the_three_lines_give_what_embed_and_prune_give_and_a_model_of_raw_images(embedded_rows, hub, repo_id):
    given = hf_clsp.simulate(pictures(40), "uniform:0.5")
    data = given.map(Embedder("pixels", image_size=2), batched=True, batch_size=16)
    data.add_faiss_index("embedding")
    data = data.map(Pruner(data, k=5, tau=0.6), **BY_POSITION, batch_size=16)

    embedded = hf_clsp.embed(given, "pixels", image_size=2)
    assert sum(embedded_rows) == 40
    assert data.features["embedding"] == List(Value("float32"), length=12)
    assert (vectors_of(data) == normalise(vectors_of(embedded))).all()
    assert_same_sets(data, hf_clsp.prune(embedded, k=5, tau=0.6).dataset)
    assert data["candidates"][:] != given["candidates"][:]
    assert (image_bytes(data), data.features["img"]) == (image_bytes(given), Image())

    card = (hf_clsp.save(data, "out") / "README.md").read_text()
    assert "12 numbers from pixels" in card
    assert "k = 5 and τ = 0.6" in card
    hf_clsp.train(data.shuffle(seed=0), "model", model="linear", epochs=2)
    from_images = hf_clsp.predict("model", given.select_columns("img"))
    from_vectors = hf_clsp.predict("model", Dataset.from_dict({"embedding": vectors_of(data)}))
    assert from_images["confidence"][:] == pytest.approx(from_vectors["confidence"][:], abs=1e-6)
    with_embedder = hf_clsp.predict("model", given.select_columns("img"), encoder=Embedder("pixels", image_size=2))
    assert with_embedder["confidence"][:] == pytest.approx(from_vectors["confidence"][:], abs=1e-5)
    hf_clsp.push("out", repo_id)
    assert_same_sets(load_dataset(repo_id)["train"], data)


def test_other_vectors_are_not_credited_to_an_embedder():
    data = pictures(20).map(Embedder("pixels", image_size=1), batched=True)
    other = data.map(lambda row: {"embedding": row["embedding"][::-1]}, features=data.features)
    assert "their encoder is unknown" in (hf_clsp.save(other, "out") / "README.md").read_text()


def test_the_fingerprint_follows_the_weights_and_settings_and_holds_no_model():
    embedder = Embedder(tiny_model("vit"))
    before = Hasher.hash(embedder)
    pictures(2).map(embedder, batched=True)
    assert (
        before
        == Hasher.hash(embedder)
        == Hasher.hash(Embedder("vit"))
        == Hasher.hash(pickle.loads(pickle.dumps(embedder)))
    )
    assert len(pickle.dumps(embedder)) < 1000
    assert Hasher.hash(Embedder("vit", normalize=False)) != before
    assert Hasher.hash(Embedder(tiny_model("vit", initializer_range=0.5))) != before
    assert Hasher.hash(Pruner(blobs(), k=3)) == Hasher.hash(Pruner(blobs(), k=3)) != Hasher.hash(Pruner(blobs(), k=9))


def test_streams_formats_and_workers_give_the_same_vectors():
    images = image_dataset([*image_bytes(pictures(4)), encoded(PIL.Image.new("LA", (6, 6), (0, 128)))])
    expected, embedder = normalise(vectors_of(hf_clsp.embed(images, "pixels"))), Embedder("pixels")
    for data in (images, images.cast_column("img", Image(decode=False))):
        stream = data.to_iterable_dataset().map(embedder, batched=True, batch_size=3)
        assert (np.array([row["embedding"] for row in stream]) == expected).all()
    assert (vectors_of(images.with_format("arrow").map(embedder, batched=True)) == expected).all()

    texts = Dataset.from_dict({"id": ["x y z"] * 3, "question": ["a a b b b", "a b c", "b b b b"]})
    expected, embedder = [[2, 3, 1], [1, 1, 1], [0, 4, 1]], Embedder(letters, normalize=False)
    texts.save_to_disk("texts")
    for mapped in (
        texts.with_format("numpy").map(embedder, batched=True),
        texts.map(embedder, batched=True, input_columns="question"),
        texts.map(embedder, batched=True, remove_columns=texts.column_names).select_columns("embedding"),
        DatasetDict(test=load_from_disk("texts")).map(embedder, batched=True, num_proc=2)["test"],
    ):
        assert vectors_of(mapped).tolist() == expected


def test_a_worker_can_run_a_model_that_its_parent_has_used():
    embedder = Embedder(tiny_model("vit"))
    pictures(2).map(embedder, batched=True)
    mapped = pictures(4, seed=1).map(embedder, batched=True, num_proc=2)
    stream = pictures(4, seed=1).to_iterable_dataset().map(embedder, batched=True)
    assert vectors_of(mapped) == pytest.approx(np.array([row["embedding"] for row in stream]), abs=1e-5)


def test_processes_of_a_launch_share_a_batch_and_none_needs_another(embedded_rows, monkeypatch):
    monkeypatch.setenv("WORLD_SIZE", "2")
    both_at_work = Barrier(2, timeout=30)
    convert = shards._as_vectors
    data = Dataset.from_dict({"text": ["a" * n for n in range(1, 10)]})

    def batch_of(rows):
        return Embedder(letters, normalize=False)(rows.with_format("arrow")[:])["embedding"].to_pylist()

    with monkeypatch.context() as patch, ThreadPoolExecutor() as pool:
        patch.setattr(shards, "_as_vectors", lambda *args: (both_at_work.wait(), convert(*args))[1])
        assert list(pool.map(batch_of, [data, data])) == [letters(data["text"])] * 2
    assert sorted(embedded_rows) == [4, 5]
    assert batch_of(Dataset.from_dict({"text": ["b", "bb", "bbb"]})) == letters(["b", "bb", "bbb"])


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        (pictures(2), {"batched": False}, "many rows at once"),
        (blobs(4), {"batched": True}, "no images or texts.*hf_clsp.embed"),
        (pictures(2).with_format("numpy"), {"batched": True}, r"with_format\(None\)"),
        (image_dataset([*image_bytes(pictures(3)), b"?"]), BY_POSITION | {"batch_size": 2}, "'img', row 3 is a broken"),
        (image_dataset([*image_bytes(pictures(3)), None]), {"batched": True, "batch_size": 2}, "row 1 of a batch"),
    ],
)
def test_an_embedder_refuses_clearly(data, options, message):
    with pytest.raises(InputError, match=message):
        data.map(Embedder("pixels"), **options)


@pytest.mark.parametrize("settings", [{"k": 7, "tau": 1.0}, {}], ids=["clsp", "adaptive"])
@pytest.mark.parametrize("metric", [faiss.METRIC_L2, faiss.METRIC_INNER_PRODUCT])
def test_a_pruner_searches_the_attached_index_and_gives_the_sets_of_prune(monkeypatch, settings, metric):
    expected = hf_clsp.prune(data := unit_blobs(), **settings).dataset
    data.add_faiss_index("embedding", metric_type=metric)
    monkeypatch.delattr("hf_clsp.neighbours.cache.find_neighbours")
    assert_same_sets(data.map(Pruner(data, **settings), **BY_POSITION, batch_size=50), expected)
    assert data.list_indexes() == ["embedding"]


@pytest.mark.parametrize(
    ("make", "options", "words"),
    [
        (blobs, {}, "does not rank rows by cosine"),
        (unit_blobs, {"metric_type": faiss.METRIC_L1}, "does not rank rows by cosine"),
        (unit_blobs, {"custom_index": "filled"}, "it holds 121 × 8 numbers"),
    ],
)
def test_an_index_that_would_find_other_neighbours_is_named_and_not_used(capsys, make, options, words):
    if "custom_index" in options:
        options = {"custom_index": faiss.IndexFlatL2(8)}
        options["custom_index"].add(np.ones((1, 8), "f"))
    data = make().add_faiss_index("embedding", **options)
    assert_same_sets(data.map(Pruner(data, k=7, tau=1.0), **BY_POSITION), hf_clsp.prune(make(), k=7, tau=1.0).dataset)
    assert words in capsys.readouterr().err


def test_an_approximate_index_serves_a_pruner_with_its_recall_and_prune_stays_exact(capsys):
    data = unit_blobs().add_faiss_index("embedding", string_factory="IVF3,Flat", train_size=120)
    search = Pruner(data, k=20).result.search
    assert search["index"] == "attached"
    assert 0.5 < search["recall"] < 1
    assert hf_clsp.prune(data, k=20).search == {"index": "exact"}
    assert "'embedding' is not used: it is approximate" in capsys.readouterr().err


def test_prune_searches_a_flat_index_and_says_what_became_of_it(monkeypatch, capsys):
    monkeypatch.delattr("hf_clsp.neighbours.cache.find_neighbours")
    assert hf_clsp.prune(unit_blobs().add_faiss_index("embedding"), k=5).dataset.list_indexes() == []
    assert "Searched through the index 'embedding'. The result has no index" in capsys.readouterr().err


def test_resolve_searches_a_flat_index_too(monkeypatch, capsys):
    without_index = hf_clsp.resolve(unit_blobs())
    monkeypatch.delattr("hf_clsp.neighbours.cache.find_neighbours")
    resolved = hf_clsp.resolve(unit_blobs().add_faiss_index("embedding"))
    np.testing.assert_array_equal(resolved.probabilities, without_index.probabilities)
    assert "Searched through the index 'embedding'" in capsys.readouterr().err


def test_a_pruner_takes_splits_workers_streams_and_names():
    data = DatasetDict(blob_splits(), other=blobs(seed=5))
    expected, pruner = hf_clsp.prune(data, k=5, tau=0.6).dataset, Pruner(data, k=5, tau=0.6)
    mapped = data.map(pruner, **BY_POSITION, batch_size=32)
    for split in data:
        assert_same_sets(mapped[split], expected[split])
    assert_same_sets(data["train"].map(pruner, **BY_POSITION, num_proc=2), expected["train"])
    stream = data["train"].to_iterable_dataset().map(pruner, **BY_POSITION, batch_size=50)
    assert [row["candidates"] for row in stream] == expected["train"]["candidates"][:]

    rows = blobs()[:]
    named = Dataset.from_dict(
        rows
        | {
            "candidates": [[CLASSES[n] for n in row] for row in rows["candidates"]],
            "label": [CLASSES[n] for n in rows["label"]],
        }
    )
    mapped, expected = named.map(pruner := Pruner(named, k=5), **BY_POSITION), hf_clsp.prune(named, k=5).dataset
    assert_same_sets(mapped, expected)
    assert (mapped["label"][:], mapped.features["label"]) == (expected["label"][:], expected.features["label"])
    stream = named.to_iterable_dataset().map(pruner, **BY_POSITION)
    assert [row["candidates"] for row in stream] == named_sets(expected)


@pytest.mark.parametrize(
    "spell", [None, CLASSES.__getitem__, lambda label: label + 1], ids=["typed", "names", "from 1"]
)
def test_an_older_datasets_gets_the_sets_as_the_user_wrote_them(monkeypatch, spell):
    monkeypatch.setattr("hf_clsp.api.pruner.maps_tables_beside_an_index", lambda: False)
    data = unit_blobs().remove_columns("label")
    if spell:
        data = Dataset.from_dict(data[:] | {"candidates": [list(map(spell, row)) for row in data["candidates"]]})
    expected = hf_clsp.prune(data, k=5, tau=0.6).dataset
    mapped = data.add_faiss_index("embedding").map(Pruner(data, k=5, tau=0.6), **BY_POSITION)
    assert mapped.features["candidates"] == data.features["candidates"]
    saved = hf_clsp.load(hf_clsp.save(mapped, "out"))["train"]
    assert [named_sets(saved, name) for name in SETS] == [named_sets(expected, name) for name in SETS]


def test_a_pruner_refuses_other_rows():
    pruner = Pruner(data := blobs(), k=5)
    edited = data.map(lambda row: {"candidates": [0]})
    for other in (data.shuffle(seed=0), edited, blobs(200), data.shuffle(seed=0).with_format("numpy")):
        with pytest.raises(InputError, match="exactly the data that you map"):
            other.map(pruner, **BY_POSITION)
    with pytest.raises(InputError, match="with_indices=True"):
        data.map(pruner, batched=True)
    with pytest.raises(InputError, match="needs embeddings"):
        Pruner(hf_clsp.simulate(pictures(), "uniform:0.5"))
