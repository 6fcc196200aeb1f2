import threading

import datasets
import numpy as np
import PIL.Image
import pytest
import torch
from datasets import Dataset, List, Value
from hypothesis import given, settings
from hypothesis import strategies as st

import hf_clsp
from hf_clsp import InputError
from hf_clsp.embedding import shards
from tests.support.data import blobs, image_bytes, image_dataset, pictures, vectors_of

SCALE = 1


def mean_colour(images):
    return np.stack([np.asarray(image).mean(axis=(0, 1)) for image in images]) * SCALE


@pytest.fixture
def embedded_rows(monkeypatch):
    """The sizes of the batches that reach the encoder, with shards of ten rows."""
    sizes, convert = [], shards._as_vectors
    monkeypatch.setattr(shards, "ROWS_PER_SHARD", 10)
    monkeypatch.setattr(shards, "_as_vectors", lambda output, count: sizes.append(count) or convert(output, count))
    return sizes


@pytest.mark.parametrize(
    "convert", [np.asarray, np.ndarray.tolist, lambda array: torch.tensor(array, requires_grad=True)]
)
def test_any_callable_embeds_in_batches_and_in_order(convert, embedded_rows):
    data = pictures(13).shuffle(seed=0)
    embedded = hf_clsp.embed(data, lambda images: convert(mean_colour(images)), batch_size=4)
    assert vectors_of(embedded) == pytest.approx(mean_colour(data["img"]))
    assert embedded.features["embedding"] == List(Value("float32"), length=3)
    assert embedded_rows == [4, 4, 2, 3]


def test_a_second_run_embeds_nothing_even_with_other_sets(embedded_rows):
    first = hf_clsp.embed(hf_clsp.simulate(pictures(), "uniform:0.2"), mean_colour)
    second = hf_clsp.embed(hf_clsp.simulate(pictures(), "uniform:0.8", seed=1), mean_colour)
    assert sum(embedded_rows) == 24
    assert (vectors_of(first) == vectors_of(second)).all()


def test_only_a_changed_image_is_embedded_again(embedded_rows):
    files = image_bytes(pictures())
    hf_clsp.embed(image_dataset(files), mean_colour)
    files[15], files[16] = files[0], image_bytes(pictures(1, seed=1))[0]
    vectors = vectors_of(hf_clsp.embed(changed := image_dataset(files), mean_colour))
    assert embedded_rows == [10, 10, 4, 1]
    assert vectors == pytest.approx(mean_colour(changed["img"]))


def numbers(texts):
    return [[int(text), 1] for text in texts]


def numbered(rows):
    return Dataset.from_dict({"text": [str(row) for row in rows]})


@settings(max_examples=12)
@given(st.lists(st.lists(st.integers(0, 40), min_size=1, max_size=25, unique=True), min_size=2, max_size=4))
def test_rows_added_removed_or_reordered_cost_only_the_new_ones(embedded_rows, tmp_path_factory, weeks):
    datasets.config.HF_DATASETS_CACHE, seen = tmp_path_factory.mktemp("cache"), set()
    for rows in weeks:
        embedded_rows.clear()
        assert vectors_of(hf_clsp.embed(numbered(rows), numbers))[:, 0].tolist() == rows
        assert sum(embedded_rows) == len(set(rows) - seen)
        seen |= set(rows)


@pytest.mark.parametrize("suffix", [".arrow", ".keys"])
@pytest.mark.parametrize("damage", [lambda content: content[:20], lambda content: content[::-1]])
def test_a_damaged_file_costs_only_its_own_rows_and_only_once(embedded_rows, suffix, damage):
    hf_clsp.embed(numbered(range(30)), numbers)
    damaged = min(datasets.config.HF_DATASETS_CACHE.rglob(f"*{suffix}"))
    damaged.write_bytes(damage(damaged.read_bytes()))
    for step in (7, 11):
        rows = [row * step % 30 for row in range(30)]
        assert vectors_of(hf_clsp.embed(numbered(rows), numbers))[:, 0].tolist() == rows
        assert sum(embedded_rows) == 40


def test_a_picture_that_breaks_late_is_named_and_finished_batches_are_kept(embedded_rows):
    files = image_bytes(pictures(kind="PNG"))
    broken = [*files[:15], files[15][:60] + bytes(200) + files[15][260:], *files[16:]]
    with pytest.raises(InputError, match="row 15 of split 'train' is a broken image"):
        hf_clsp.embed(image_dataset(broken), mean_colour, batch_size=4)
    hf_clsp.embed(image_dataset(files), mean_colour, batch_size=4)
    assert embedded_rows == [4, 4, 2, 4, 4, 2, 4]


def test_each_picture_is_decoded_once_and_not_on_the_models_thread(monkeypatch):
    data, threads, open_image = pictures(), [], PIL.Image.open
    monkeypatch.setattr(PIL.Image, "open", lambda file: threads.append(threading.get_ident()) or open_image(file))
    hf_clsp.embed(data, mean_colour, batch_size=4)
    assert len(threads) == len(data)
    assert threading.get_ident() not in threads


def test_the_batch_halves_when_memory_runs_out(embedded_rows, capsys):
    def fitting(most, error):
        def encode(texts):
            if len(texts) > most:
                raise error
            return numbers(texts)

        return encode

    embedded = hf_clsp.embed(numbered(range(14)), fitting(3, torch.OutOfMemoryError("CUDA out of memory")))
    assert vectors_of(embedded)[:, 0].tolist() == list(range(14))
    assert embedded_rows == [2] * 7
    assert capsys.readouterr().err.count("ran out of memory") == 2
    with pytest.raises(InputError, match="out of memory even on a single row"):
        hf_clsp.embed(numbered(range(4)), fitting(0, MemoryError()))
    with pytest.raises(RuntimeError, match="another fault"):
        hf_clsp.embed(numbered(range(4)), fitting(2, RuntimeError("another fault")))


def test_a_changed_encoder_or_size_is_never_served_from_the_cache(monkeypatch):
    first = vectors_of(hf_clsp.embed(pictures(), mean_colour))
    assert not (vectors_of(hf_clsp.embed(pictures(), mean_colour, image_size=1)) == first).all()
    monkeypatch.setitem(globals(), "SCALE", 2)
    assert (vectors_of(hf_clsp.embed(pictures(), mean_colour)) == 2 * first).all()


def test_an_encoder_that_cannot_be_pickled_works_uncached(embedded_rows):
    unpicklable = (lock for lock in [threading.Lock()])
    for _ in range(2):
        hf_clsp.embed(pictures(4), lambda images: unpicklable and mean_colour(images))
    assert embedded_rows == [4, 4]


def test_disable_caching_is_honoured(embedded_rows, monkeypatch):
    monkeypatch.setattr(datasets.fingerprint, "_CACHING_ENABLED", False)
    for _ in range(2):
        hf_clsp.embed(pictures(4), mean_colour)
    assert embedded_rows == [4, 4]


def test_ready_made_embeddings_stay_unless_an_encoder_is_named(hub):
    embedded = hf_clsp.embed(pictures(), "pixels", image_size=2)
    assert (vectors_of(hf_clsp.embed(embedded)) == vectors_of(embedded)).all()
    assert hub.requests == []
    assert vectors_of(hf_clsp.embed(embedded, mean_colour)).shape == (24, 3)
    with pytest.raises(InputError, match="no images or texts for the encoder"):
        hf_clsp.embed(blobs(), "pixels")


@pytest.mark.parametrize(
    ("encoder", "message"),
    [
        (lambda images: np.zeros((1, 3)), r"each of the 3 inputs .* shape \(1, 3\)"),
        (lambda images: np.zeros((len(images), 2, 2)), r"shape \(3, 2, 2\)"),
        (lambda images: [[1], [1, 2], [1]], "all of one length"),
        (lambda images: np.ones((len(images), len(images))), "lengths 1, 3"),
        (lambda images: np.array([[1], [np.nan], [1]]), "row 1 of split 'train': the encoder returned NaN"),
    ],
)
def test_bad_encoder_output(encoder, message):
    with pytest.raises(InputError, match=message):
        hf_clsp.embed(pictures(4), encoder, batch_size=3)
