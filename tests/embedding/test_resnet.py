import json
import sys
from pathlib import Path

import datasets
import numpy as np
import pytest
import torch

import hf_clsp
from hf_clsp import InputError
from hf_clsp.dataset.images import decoded_pixels, square
from hf_clsp.embedding.colour_view import colour_view
from hf_clsp.embedding.resnet import fit
from hf_clsp.embedding.resnet.fit import contrastive_loss
from hf_clsp.runtime.sharing import Team
from tests.support.data import TESTS, pictures, snapshot, vectors_of

QUICK = {"epochs": 2, "width": 4}


def test_the_contrastive_loss_is_nt_xent():
    first, second = torch.randn(2, 5, 3, generator=torch.Generator().manual_seed(0))
    unit = np.concatenate([first, second])
    unit /= np.linalg.norm(unit, axis=1, keepdims=True)
    weights = np.exp(unit @ unit.T / 0.5)
    losses = [-np.log(weights[row, (row + 5) % 10] / (weights[row].sum() - weights[row, row])) for row in range(10)]
    assert contrastive_loss(first, second, 0.5).item() == pytest.approx(np.mean(losses), abs=1e-5)


def test_views_crop_flip_and_sometimes_turn_grey():
    torch.manual_seed(0)
    ramp = torch.linspace(0.2, 0.6, 16).expand(1000, 3, 16, 16) * torch.tensor([1, 0.7, 0.4])[:, None, None]
    views = colour_view(ramp)
    assert 0 <= views.min() <= views.max() <= 1
    slope = views[:, 0, 0, -1] - views[:, 0, 0, 0]
    assert (slope < 0).float().mean() == pytest.approx(0.5, abs=0.05)
    assert slope.abs().median() < 0.35
    assert (views.std(dim=1).amax(dim=(1, 2)) < 2e-3).float().mean() == pytest.approx(0.2, abs=0.04)


def test_resnet_ssl_reads_no_label_and_resnet_s_does():
    data = pictures(8)
    wrong = data.remove_columns("label").add_column("label", [0, 0, 1, 1, 2, 2, 3, 3], feature=data.features["label"])

    def weights(rows, method):
        return snapshot(hf_clsp.train_encoder(rows, "encoder", method=method, **QUICK))["model.safetensors"]

    assert (
        weights(data, "resnet-ssl")
        == weights(wrong, "resnet-ssl")
        == weights(data.remove_columns("label"), "resnet-ssl")
    )
    assert weights(data, "resnet-s") != weights(wrong, "resnet-s")
    with pytest.raises(InputError, match="needs true labels"):
        weights(data.remove_columns("label"), "resnet-s")


def test_the_saved_encoder_is_the_trained_network():
    data = pictures(8)
    pixels = decoded_pixels(data, "img", square(32))
    network = fit.fit_supervised(pixels, np.array(data["label"][:]), 4, fit.resnet_18(4), 2, 0)
    network.head = torch.nn.Identity()
    expected = fit.predict(network, pixels)
    folder = hf_clsp.train_encoder(data, "encoder", method="resnet-s", **QUICK)
    assert vectors_of(hf_clsp.embed(data, folder)) == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize(
    ("method", "words"), [("resnet-s", "**on true labels**"), ("resnet-ssl", "by SimCLR, without labels")]
)
def test_the_provenance_says_whether_true_labels_were_read(cli, method, words):
    pictures(12).to_parquet("images.parquet")
    cli("train-encoder", "images.parquet", "--method", method, "--epochs", 1, "--width", 4, "--out", "mine")
    facts = cli("prune", "images.parquet", "--simulate", "uniform:0.5", "--encoder", "mine", "--out", "out")
    assert facts["provenance"]["embedding"]["trained"]["reads_true_labels"] == (method == "resnet-s")
    assert json.loads(Path("mine/training.json").read_text())["reads_true_labels"] == (method == "resnet-s")
    assert words in Path("out/README.md").read_text()


def test_the_stem_keeps_every_pixel():
    stem = fit.ImageNetwork(fit.resnet_18(4), lambda width: torch.nn.Identity()).backbone.embedder
    assert stem.embedder.convolution.kernel_size == (3, 3)
    assert stem(torch.zeros(2, 3, 32, 32)).shape == (2, 4, 32, 32)


def test_an_encoder_of_the_first_release_gives_the_same_vectors():
    stored = TESTS / "stored/v1-encoder"
    expected = np.array(json.loads((stored / "expected.json").read_text()))
    assert vectors_of(hf_clsp.embed(pictures(3, kind="PNG"), stored / "resnet-s")) == pytest.approx(expected, abs=1e-5)


def test_by_name_it_is_trained_once(monkeypatch):
    first = vectors_of(hf_clsp.embed(pictures(4), "resnet-s"))
    assert first.shape == (4, 256)
    monkeypatch.delattr(fit, "_fit")
    assert (vectors_of(hf_clsp.embed(pictures(4), "ResNet-S")) == first).all()


@pytest.mark.parametrize("method", ["resnet-s", "resnet-ssl"])
def test_under_a_launch_the_first_process_trains_and_another_machine_gets_a_copy(monkeypatch, tmp_path, method):
    """The two processes run one after the other, and the second gathers what the first has sent."""
    sent = []

    class Recorded(Team):
        def gather(self, value):
            if self.rank == 0:
                sent.append(value)
                return [value, None]
            return [sent.pop(0), value]

    def train_as(rank):
        monkeypatch.setattr(sys.modules[hf_clsp.train_encoder.__module__], "team", lambda: Recorded(rank, 2))
        monkeypatch.setattr(datasets.config, "HF_DATASETS_CACHE", tmp_path / f"cache-{rank}")
        return hf_clsp.train_encoder(pictures(4), method=method, **QUICK)

    first = train_as(0)
    monkeypatch.delattr(fit, "_fit")
    second = train_as(1)
    assert (second != first, sent) == (True, [])
    assert (second / "model.safetensors").is_file()
    assert snapshot(second) == snapshot(first)
