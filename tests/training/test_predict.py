import csv
import json
import re
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import PIL.Image
import pytest
import torch
import transformers
from datasets import Dataset, DatasetDict

import hf_clsp
from hf_clsp import InputError
from hf_clsp.hub.loading import square_processor
from hf_clsp.training import CcConfig, CcTrainer, EmbeddingClassifier
from tests.support.data import CLASSES, TESTS, blobs, image_bytes, pictures, snapshot, vectors_of, written
from tests.support.training import make, picture_sets, sentences, tiny_model, trained


def by_embedding(folder, rows):
    logits = EmbeddingClassifier.from_pretrained(folder)(embedding=torch.tensor(vectors_of(rows))).logits
    return logits.softmax(dim=1).amax(dim=1).tolist()


def picture_files(rows):
    return [written(f"new/{number}.jpg", content) for number, content in enumerate(image_bytes(rows))]


@pytest.mark.parametrize("encoder", ["pixels", "folder", "hub"])
def test_raw_images_are_embedded_as_the_training_rows_were(encoder, hub, repo_id):
    if encoder == "hub":
        hub.add_repo(repo_id, snapshot(tiny_model("vit")), kind="models")
    chosen = {"pixels": ("pixels", 4), "folder": (tiny_model("vit"), None), "hub": (repo_id, None)}[encoder]
    data = hf_clsp.embed(picture_sets(), chosen[0], image_size=chosen[1])
    hf_clsp.train(data, "model", epochs=20)
    if encoder == "hub":
        # The encoder's repository moves on, and the model must still get the features that it knows.
        hub.model(repo_id).commit(snapshot(tiny_model("vit", "newer", initializer_range=0.5)))
    rows = data.select(range(4))
    files = picture_files(rows)
    for given in (files, "new", list(map(PIL.Image.open, files)), rows.select_columns("img"), vectors_of(rows)):
        found = hf_clsp.predict("model", given)
        assert found["confidence"][:] == pytest.approx(by_embedding("model", rows), abs=1e-4)
    assert found["prediction"][:] == [0, 1, 2, 3]
    assert found.features["prediction"].names == CLASSES


def test_raw_text_is_embedded_as_the_training_rows_were(cli):
    data = hf_clsp.embed(sentences(), tiny_model("bert"))
    hf_clsp.train(data, "model", epochs=20)
    texts, expected = data["text"][:3], by_embedding("model", data)[:3]
    lines = written("lines.TXT", "\r\n\r\n".join(texts), "utf-8-sig")
    table = written("table.csv", "\n".join(["Text", *texts]))
    for words in (texts, [lines], [table], [word for text in texts for word in ("--text", text)]):
        found = cli("predict", "model", *words)["predictions"]
        assert [row["confidence"] for row in found] == pytest.approx(expected, abs=1e-4)
    assert cli("predict", "model", "~5 small birds", "--out", "answers.csv")["rows"] == 1
    assert "mistyped.csv" in cli.fails("predict", "model", "mistyped.csv")


def test_numeric_columns_are_standardised_as_the_training_rows_were(cli):
    rows = blobs(60)
    table = Dataset.from_dict({f"x{n}": 100 * column + 7 for n, column in enumerate(vectors_of(rows).T)})
    table.add_column("label", [CLASSES[label] for label in rows["label"]]).to_csv("train.csv")
    cli("embed", "train.csv", "--simulate", "uniform:0.3", "--out", "data")
    cli("train", "data", "--epochs", 5, "--out", "model")
    table.select([5]).select_columns(table.column_names[::-1]).to_csv("one.csv")
    (found,) = cli("predict", "model", "one.csv")["predictions"]
    assert found["confidence"] == pytest.approx(by_embedding("model", hf_clsp.load("data")["train"])[5], abs=1e-4)
    table.remove_columns("x3").to_csv("short.csv")
    assert "'x3'" in cli.fails("predict", "model", "short.csv")


@pytest.mark.parametrize("family", ["convnet", "bert"])
def test_a_model_of_raw_inputs_predicts_as_it_was_measured(family):
    rows = sentences if family == "bert" else picture_sets
    data = DatasetDict(train=rows(), test=rows(30, seed=1))
    results = hf_clsp.train(data, "model", model=tiny_model(family) if family == "bert" else family, epochs=3)
    found = hf_clsp.predict("model", data, top_k=9)["test"]
    assert np.mean(np.equal(found["prediction"][:], found["label"][:])) == pytest.approx(results["test_accuracy"])
    assert np.sum(found["top_confidences"][:], axis=1) == pytest.approx(1, abs=1e-4)
    assert "prediction" not in data["test"].column_names


def test_a_timm_model_gets_images_at_the_size_that_it_was_trained_with():
    data = picture_sets(8)
    trainer = trained(CcTrainer, tiny_model("timm"), data, image_size=32, learning_rate=0.01)
    trainer.save_model("model")
    expected = pytest.approx(torch.tensor(trainer.predict(data).predictions).softmax(1).amax(1).tolist(), abs=1e-4)
    found = hf_clsp.predict("model", data)
    assert (found["confidence"][:], found.features["prediction"].names) == (expected, CLASSES)
    assert [
        each[0]["score"] for each in transformers.pipeline("image-classification", "model")(data["img"][:])
    ] == expected

    # Release 1 left the pretrained size in config.json.
    old, new = (json.loads(Path(folder, "config.json").read_text()) for folder in ("timm", "model"))
    written("model/config.json", json.dumps(new | {"pretrained_cfg": old["pretrained_cfg"]}))
    assert hf_clsp.predict("model", data)["confidence"][:] == expected
    make(CcTrainer, "timm", data).save_model("model")
    assert not Path("model/preprocessor_config.json").exists()


def test_a_processor_of_the_users_own_prepares_new_images_too():
    data, args = picture_sets(8), CcConfig(output_dir="run", num_train_epochs=3, save_strategy="no")
    trainer = CcTrainer("convnet", args, data, processing_class=square_processor(24, [0] * 3, [1] * 3))
    trainer.train()
    trainer.save_model("model")
    expected = torch.tensor(trainer.predict(data).predictions).softmax(1).amax(1).tolist()
    assert hf_clsp.predict("model", data)["confidence"][:] == pytest.approx(expected, abs=1e-5)


def test_embeddings_that_came_with_length_one_are_made_so_again():
    def colours(images):
        return np.array([np.asarray(image).mean(axis=(0, 1)) for image in images])

    rows = picture_sets(8)
    vectors = colours(rows["img"])
    data = rows.add_column("embedding", (vectors / np.linalg.norm(vectors, axis=1, keepdims=True)).tolist())
    hf_clsp.train(data, "model", epochs=3)
    found = hf_clsp.predict("model", rows, encoder=colours)
    assert found["confidence"][:] == pytest.approx(by_embedding("model", data), abs=1e-4)


def test_frames_series_dicts_and_arrays_are_read_by_their_rows(capsys):
    rows = blobs(30)
    frame = pd.DataFrame(100 * vectors_of(rows) + 7, columns=list("abcdefgh"), index=range(30, 0, -1))
    data = hf_clsp.embed(Dataset.from_dict(frame.to_dict("list") | {"candidates": rows["candidates"][:]}))
    hf_clsp.train(data, "numbers", epochs=3)
    expected = pytest.approx(by_embedding("numbers", data), abs=1e-4)
    for given in (frame, frame.to_dict("list"), frame.to_dict("records"), frame.to_numpy(), vectors_of(data)):
        assert hf_clsp.predict("numbers", given)["confidence"][:] == expected
    assert re.findall(r"numbers are taken as (\w+)", capsys.readouterr().err) == ["raw", "embeddings"]

    hf_clsp.train(sentences(), "text", model=tiny_model("bert"), epochs=1)
    texts = sentences()["text"][:5]
    expected = hf_clsp.predict("text", texts)[:]
    for given in (
        pd.DataFrame({"text": texts}),
        pd.Series(texts, index=range(5, 10)),
        np.array(texts),
        {"text": texts},
    ):
        assert hf_clsp.predict("text", given)[:] == expected


def test_predictions_are_written_as_a_table_in_which_text_stays_text(cli):
    hf_clsp.train(sentences(), "model", model=tiny_model("bert"), epochs=1)
    words = ["predict", "model", "--text", "=1+1 purr", "--top-k", 2, "--out", "out.csv"]
    cli(*words)
    (row,) = csv.DictReader(Path("out.csv").read_text(encoding="utf-8-sig").splitlines())
    assert (row["text"], row["prediction"] in CLASSES) == ("'=1+1 purr", True)
    assert "--overwrite" in cli.fails(*words)
    assert "never written to" in cli.fails("predict", "model", "out.csv", "--out", "out.csv", "--overwrite")


def test_an_encoder_that_moved_or_changed_is_asked_for():
    data = hf_clsp.embed(picture_sets(), tiny_model("vit"))
    hf_clsp.train(data, "model", epochs=2)
    shutil.move("vit", "moved")
    with pytest.raises(InputError, match="came from 'vit', which cannot be found"):
        hf_clsp.predict("model", pictures(2))
    with pytest.raises(InputError, match="not those of the encoder that made the embeddings"):
        hf_clsp.predict("model", pictures(2), encoder=tiny_model("vit", "other", initializer_range=0.5))
    found = hf_clsp.predict("model", pictures(24), encoder="moved")
    assert found["confidence"][:] == pytest.approx(by_embedding("model", data), abs=1e-4)


def test_embeddings_of_another_encoder_are_not_taken_for_the_models():
    data = hf_clsp.embed(picture_sets(), tiny_model("vit"))
    hf_clsp.train(data, "model", epochs=2)
    others = hf_clsp.embed(picture_sets(), tiny_model("vit", "other", initializer_range=0.5))
    assert hf_clsp.predict("model", others)["confidence"][:] == pytest.approx(by_embedding("model", data), abs=1e-4)


@pytest.mark.parametrize(
    ("model", "given", "message"),
    [
        ("linear", [[0.0] * 8], "no saved model at 'linear'"),
        (TESTS / "stored/v1/linear", [[0.0] * 5], "takes embeddings of"),
        (TESTS / "stored/v1/linear", [], "nothing to predict"),
        (TESTS / "stored/v1/linear", [[0.0], "text"], "all of one kind"),
    ],
)
def test_bad_input(model, given, message):
    with pytest.raises(InputError, match=message):
        hf_clsp.predict(model, given)


def test_an_encoder_without_a_trained_head_is_refused(cli):
    name = tiny_model("bert")
    assert "is not a trained classifier: it has no weights for 'classifier" in cli.fails("predict", name, "--text", "a")
    hf_clsp.train(sentences(), "model", model=name, epochs=1)
    assert cli("predict", "model", "--text", "a")["rows"] == 1
