import itertools
import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import PIL.Image
import pytest
import torch
import transformers
from datasets import Dataset
from huggingface_hub import hf_hub_download, snapshot_download
from onnx import TensorProto
from onnx.helper import make_tensor_value_info

import hf_clsp
from hf_clsp.exporting.portable import graph, onnx_forms
from hf_clsp.exporting.portable.form import Head, trial_pictures
from hf_clsp.exporting.portable.pipeline_forms import PipelineForm
from hf_clsp.exporting.portable.resizing import colour_scale, resizing_of
from hf_clsp.hub.cards import Card
from tests.support.data import TESTS, blobs, snapshot, vectors_of, written
from tests.support.training import picture_sets, sentences, tiny_model

STORED = TESTS / "stored/v1"


def trained(data, name, model="linear"):
    hf_clsp.train(data, name, model=model, epochs=2, settings={"save_strategy": "no", "measure_epochs": False})
    return name


def numbers(width=3):
    """Large values with small differences, which a float32 would lose."""
    data = blobs(40)
    columns = {f"size `{n}`": 1e9 + column for n, column in enumerate(vectors_of(data).astype(float).T[:width])}
    return Dataset.from_dict(columns).add_column(
        "candidates", data["candidates"][:], feature=data.features["candidates"]
    )


def run_example(card):
    (code,) = re.findall(r"```python\n(.*?)```", Path(card).read_text("utf-8"), re.DOTALL)
    exec(code, names := {"code": code})
    return names


def run_pushed_example(repo_id):
    return run_example(hf_hub_download(repo_id, "README.md"))["code"]


def tiny_dinov2():
    transformers.set_seed(0)
    sizes = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "image_size": 16, "patch_size": 8}
    transformers.Dinov2Model(transformers.Dinov2Config(**sizes)).save_pretrained("dinov2")
    transformers.BitImageProcessorPil(size={"shortest_edge": 19}, crop_size=16).save_pretrained("dinov2")
    return "dinov2"


def test_every_kind_predicts_as_we_do_where_hf_clsp_is_blocked(tmp_path):
    pictures, texts, table = picture_sets(), sentences(), numbers()
    bert = tiny_model("bert")
    by_dinov2 = hf_clsp.embed(pictures, tiny_dinov2())
    paths = [str(tmp_path / f"{row}.png") for row in range(len(pictures))]
    for path, image in zip(paths, pictures["img"], strict=True):
        image.save(path)
    raw = {
        "images": (pictures, paths),
        "text": (texts, texts["text"][:]),
        "columns": (table, table.remove_columns("candidates").to_pandas().to_numpy().tolist()),
        "embeddings": (blobs(8), vectors_of(blobs(8)).tolist()),
    }
    kinds = {
        STORED / "linear": ("images", "onnxruntime"),
        STORED / "mlp": ("images", "onnxruntime"),
        STORED / "convnet": ("images", "onnxruntime"),
        trained(by_dinov2, "linear-on-dinov2"): ("images", "transformers"),
        trained(by_dinov2, "mlp-on-dinov2", "mlp"): ("images", "onnxruntime"),
        trained(pictures, "tuned-vit", tiny_model("vit")): ("images", "transformers"),
        trained(hf_clsp.embed(texts, bert), "mlp-on-bert", "mlp"): ("text", "sentence-transformers"),
        trained(texts, "tuned-bert", bert): ("text", "transformers"),
        trained(table, "mlp-on-columns", "mlp"): ("columns", "onnxruntime"),
        trained(blobs(40), "linear-on-embeddings"): ("embeddings", "onnxruntime"),
        STORED.with_name("v2-kernel") / "model": ("embeddings", "onnxruntime"),
    }
    inputs, expected = {}, {}
    for model, (takes, runtime) in kinds.items():
        facts = hf_clsp.export_model(model, folder := f"exported/{Path(model).name}")
        assert (facts["takes"], facts["runtime"]) == (takes, runtime)
        rows, inputs[folder] = raw[takes]
        expected[folder] = hf_clsp.predict(model, rows, top_k=4)
    for private in (tmp_path, TESTS.parent, sys.prefix):
        assert not [name for name, content in snapshot("exported").items() if str(private).encode() in content]

    for encoder in ("bert", "dinov2", "vit"):
        shutil.rmtree(encoder)
    command = [sys.executable, Path(__file__).with_name("without_hf_clsp.py"), written("in.json", json.dumps(inputs))]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    found = json.loads(done.stdout)
    for folder, ours in expected.items():
        names = ours.features["prediction"].names
        theirs = [[row[names[n]] for n in best] for row, best in zip(found[folder], ours["top_labels"], strict=True)]
        assert np.ptp(ours["confidence"][:]) > 0, folder
        assert np.array(theirs) == pytest.approx(np.array(ours["top_confidences"][:]), abs=0.01), folder
        assert [max(row, key=row.get) for row in found[folder]] == [names[n] for n in ours["prediction"]], folder


def timm_processor(**changes):
    return transformers.TimmWrapperImageProcessor({"input_size": (3, 24, 24), "crop_pct": 0.9} | changes)


@pytest.mark.parametrize(
    "make_processor",
    [
        lambda: transformers.ViTImageProcessorPil(size={"height": 40, "width": 24}),
        lambda: transformers.CLIPImageProcessorPil(size={"shortest_edge": 45}, crop_size=40),
        lambda: transformers.ConvNextImageProcessorPil(size={"shortest_edge": 40}, crop_pct=0.875),
        lambda: timm_processor(interpolation="bicubic"),
        lambda: timm_processor(interpolation="bilinear", crop_mode="squash"),
    ],
)
def test_the_graph_resizes_and_crops_as_the_processor_does(make_processor):
    processor, steps = make_processor(), graph.Graph()
    resizing, (black, span) = resizing_of(processor), colour_scale(processor)
    result = onnx_forms._add_crop(steps, onnx_forms._add_resize(steps, "pixels", resizing), resizing)
    given, result = (make_tensor_value_info(name, TensorProto.FLOAT, [1, 3, None, None]) for name in ("pixels", result))
    steps.save(Path("resize.onnx"), given, [result], {})
    session = onnxruntime.InferenceSession("resize.onnx")
    rng = np.random.default_rng(0)
    for height, width in ((20, 20), (61, 33), (50, 203)):
        pixels = rng.integers(256, size=(height, width, 3), dtype=np.uint8)
        (found,) = session.run(None, {"pixels": pixels.transpose(2, 0, 1)[None].astype(np.float32)})
        wanted = processor([PIL.Image.fromarray(pixels)], return_tensors="pt")["pixel_values"].numpy()
        errors = np.abs(found - (wanted - black[:, None, None]) / span[:, None, None] * 255)
        # Pillow rounds after each direction, and its version decides which direction goes first.
        assert errors.max() < 1.01


def test_large_weights_go_into_a_second_file(monkeypatch, hub, repo_id):
    monkeypatch.setattr(graph, "_MOST_BYTES_INSIDE", 100)
    assert hf_clsp.export_model(STORED / "mlp", "out")["largest_difference"] < 0.01
    assert json.loads(Path("out/training.json").read_text())["files"][-2:] == ["model.onnx", "model.onnx.data"]
    onnx.checker.check_model("out/model.onnx", full_check=True)
    hf_clsp.push("out", repo_id)
    run_pushed_example(repo_id)


@pytest.mark.parametrize("width", [1, 2])
def test_few_numeric_columns(width):
    assert hf_clsp.export_model(trained(numbers(width), "model"), "out")["largest_difference"] < 1e-4


def test_a_model_on_the_hub_with_a_column_of_lists(cli, hub, repo_id, monkeypatch):
    hf_clsp.push(trained(blobs(40).rename_column("embedding", "features"), "model"), repo_id)
    assert cli("export", repo_id, "--out", "out")["takes"] == "columns"
    monkeypatch.chdir("out")
    assert run_example(Path("README.md"))["probabilities"].shape == (1, 4)


def test_a_users_own_module_is_refused():
    hf_clsp.train(blobs(8), "model", model=torch.nn.Linear(8, 4), epochs=1)
    with pytest.raises(hf_clsp.InputError, match=r"your own nn\.Module"):
        hf_clsp.export_model("model", "out")


def test_a_form_that_predicts_otherwise_is_not_written(monkeypatch, cli):
    build = onnx_forms._add_head

    def unscaled(steps, values, head):
        return build(steps, values, Head(False, head.mean, torch.ones_like(head.spread), head.layers))

    monkeypatch.setattr(onnx_forms, "_add_head", unscaled)
    assert "its probabilities differ from ours" in cli.fails("export", STORED / "linear", "--out", "out")
    assert list(Path().iterdir()) == []


def test_onnx_steps_in_where_a_pipeline_fails(monkeypatch):
    model = trained(hf_clsp.embed(picture_sets(8), tiny_dinov2()), "model")
    monkeypatch.setattr(PipelineForm, "run", lambda *_: 1 / 0)
    # Tracing a network takes seconds, and the test of every kind does it.
    monkeypatch.setattr(onnx_forms.OnnxForPictures, "write", lambda _, folder: written(folder / "config.json", "{}"))
    ours = hf_clsp.predict(model, trial_pictures(), top_k=4)
    by_class = np.take_along_axis(np.array(ours["top_confidences"]), np.argsort(ours["top_labels"]), axis=1)
    monkeypatch.setattr(onnx_forms.OnnxForPictures, "run", lambda *_: by_class)
    assert hf_clsp.export_model(model, "out")["runtime"] == "onnxruntime"
    assert sorted(snapshot("out")) == ["README.md", "config.json", "training.json"]


def test_an_export_replaces_an_earlier_one_and_can_be_pushed(cli, hub, repo_id):
    text_model = trained(hf_clsp.embed(sentences(), tiny_model("bert")), "model")
    before = snapshot(text_model)
    assert "runs with sentence-transformers" in cli.text("export", text_model, "--out", "out")
    assert snapshot(text_model) == before
    assert "exported model" in cli.fails("predict", "out", "--text", "purr")
    cli("push", "out", repo_id)
    assert f'SentenceTransformer("{repo_id}")' in run_pushed_example(repo_id)

    assert cli("export", STORED / "linear", "--out", "out")["runtime"] == "onnxruntime"
    names = ["README.md", "config.json", "model.onnx", "training.json"]
    assert sorted(path.name for path in Path("out").iterdir()) == names
    cli("push", "out", repo_id)
    assert f'snapshot_download("{repo_id}")' in run_pushed_example(repo_id)
    assert sorted(snapshot(snapshot_download(repo_id))) == names


def test_pipeline_refuses_a_model_for_sentence_transformers_and_says_what_to_use(hub, repo_id):
    hf_clsp.export_model(trained(hf_clsp.embed(sentences(), tiny_model("bert")), "model"), "out")
    hf_clsp.push("out", repo_id)
    for place in ("out", repo_id):
        with pytest.raises(ValueError, match="load it with SentenceTransformer"):
            transformers.pipeline("text-classification", place)


def test_an_export_does_not_replace_the_trained_model_on_the_hub(cli, hub, repo_id):
    hf_clsp.push(STORED / "linear", repo_id)
    hf_clsp.export_model(STORED / "linear", "out")
    assert "holds a trained model" in cli.fails("push", "out", repo_id)
    assert hub.model(repo_id).commits == 1


def test_an_export_that_fails_at_any_step_leaves_the_earlier_one_whole(monkeypatch):
    hf_clsp.export_model(STORED / "linear", "out")
    hf_clsp.export_model(STORED / "mlp", "new")
    written("out/notes.txt", "mine")
    before, after, real = snapshot("out"), snapshot("new"), Path.replace
    changed = [name for name in after if after[name] != before[name]]

    def replace(path, target):
        # A kill would leave the folder as it is now.
        now = snapshot("out")
        assert len({now[name] == before[name] for name in changed if name in now}) <= 1
        if next(steps) == failing:
            raise PermissionError("open in another program")
        return real(path, target)

    monkeypatch.setattr(Path, "replace", replace)
    for failing in range(2 * len(after)):  # noqa: B007
        steps = itertools.count()
        with pytest.raises(PermissionError):
            hf_clsp.export_model(STORED / "mlp", "out")
        assert snapshot("out") == before


def test_an_encoder_that_moved_or_was_never_recorded_can_be_named(cli):
    embedded = hf_clsp.embed(picture_sets(), "pixels", image_size=2)
    unrecorded = trained(Dataset.from_dict(embedded.remove_columns("img")[:]), "unrecorded")
    assert cli("export", unrecorded, "--out", "a", "--encoder", "pixels", "--image-size", 2)["takes"] == "images"
    assert "12 numbers" in cli.fails("export", unrecorded, "--out", "b", "--encoder", "pixels")

    model = trained(hf_clsp.embed(sentences(), tiny_model("bert", hidden_size=8)), "model")
    Path("bert").rename("moved")
    assert "not on this machine" in cli.fails("export", model, "--out", "c")
    assert cli("export", model, "--out", "c", "--encoder", "moved")["takes"] == "text"
    card = Card.read(Path("c/README.md"))
    assert "contains the encoder moved" in card.text
    assert "base_model" not in card.header


def test_what_cannot_be_exported_is_refused(cli):
    model = trained(hf_clsp.embed(sentences(), lambda texts: [[len(text), 1] for text in texts]), "model")
    hf_clsp.export_model(STORED / "linear", "exported")
    hf_clsp.save(blobs(8), "data")
    written("mine/notes.txt", "mine")
    tiny_model("bert")
    before = snapshot(".")
    for words, message in (
        ((model, "--out", "out"), "Python code cannot be exported"),
        ((model, "--out", model), "holds a trained model"),
        ((model, "--out", "mine"), "already holds other files"),
        ((model, "--out", "out.csv"), "exported to a folder"),
        ((model, "--out", "out", "--split", "train"), "--split is only for exporting a dataset"),
        ((STORED / "convnet", "--out", "out", "--encoder", "pixels"), "Leave out --encoder"),
        (("data", "--out", "out.csv", "--encoder", "pixels"), "--encoder is only for exporting a model"),
        (("data", "--out", "out"), "'.xlsx'"),
        (("exported", "--out", "out"), "already an exported model"),
        (("bert", "--out", "out"), "has no training.json"),
        (("gone", "--out", "out"), "no saved model"),
    ):
        assert message in cli.fails("export", *words)
    assert snapshot(".") == before
