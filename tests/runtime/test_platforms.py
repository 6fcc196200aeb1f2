"""Machines that the tests do not run on, each imitated in the one way in which it differs."""

import io
import os
import sys
from pathlib import Path

import faiss
import numpy as np
import pytest
import torch
import transformers
from torch.utils._python_dispatch import TorchDispatchMode

import hf_clsp
from benchmarks.simulated_gpu import simulated_gpu
from hf_clsp.cli.main import main
from hf_clsp.embedding.colour_view import resized_crop_and_flip
from hf_clsp.neighbours import gpu
from hf_clsp.runtime.sharing import Team
from hf_clsp.training.inputs.image_views import IMAGE_VIEWS
from tests.support.data import blobs, pictures, vectors_of
from tests.support.training import make, picture_sets, tensors, tiny_model


class ApplesGpu(TorchDispatchMode):
    """In torch 2.9, its `grid_sample` has neither border padding nor bicubic interpolation."""

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        if operation.overloadpacket.__name__ == "grid_sampler_2d" and (args[2] == 2 or args[3] == 1):
            raise RuntimeError("MPS: Unsupported mode")
        return operation(*args, **kwargs or {})


def test_every_view_runs_on_apples_gpu_and_a_crop_still_repeats_the_border(monkeypatch):
    images, sample = torch.rand(64, 3, 8, 8, generator=torch.manual_seed(0)), torch.nn.functional.grid_sample
    with ApplesGpu():
        assert all(view(images).shape == images.shape for view in IMAGE_VIEWS.values())
        torch.manual_seed(0)
        cropped = resized_crop_and_flip(images)
        monkeypatch.setattr(
            "torch.nn.functional.grid_sample",
            lambda *args, **given: sample(*args, **given | {"padding_mode": "border"}),
        )
        with pytest.raises(RuntimeError, match="MPS"):
            resized_crop_and_flip(images)
    torch.manual_seed(0)
    torch.testing.assert_close(cropped, resized_crop_and_flip(images))


def test_a_card_too_small_for_the_weights_gives_one_message(monkeypatch):
    def too_small(*args):
        raise torch.OutOfMemoryError("CUDA out of memory")

    encoder = tiny_model("vit")
    monkeypatch.setattr(transformers.ViTModel, "to", too_small)
    with pytest.raises(hf_clsp.InputError, match=r"Cannot load 'vit'.* out of memory"):
        hf_clsp.embed(pictures(2), encoder)


def test_dinov2_trains_on_a_gpu_that_allows_only_deterministic_operations():
    sizes = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "image_size": 32, "patch_size": 8}
    transformers.Dinov2Model(transformers.Dinov2Config(**sizes)).save_pretrained("dinov2")
    transformers.ViTImageProcessorPil(size={"height": 16, "width": 16}).save_pretrained("dinov2")

    def positions():
        trainer = make(model="dinov2", data=picture_sets(), max_steps=2, learning_rate=0.1, optim="sgd")
        before = trainer.model.dinov2.embeddings.position_embeddings.detach().cpu().clone()
        trainer.train()
        (after,) = (tensor.cpu() for name, tensor in tensors(trainer).items() if name.endswith("position_embeddings"))
        return after - before

    on_the_cpu = positions()
    # This is the part of `full_determinism` that matters here. The rest changes the environment for good.
    torch.use_deterministic_algorithms(True)
    try:
        with simulated_gpu():
            torch.testing.assert_close(positions(), on_the_cpu, atol=1e-5, rtol=0)
    finally:
        torch.use_deterministic_algorithms(False)
    assert on_the_cpu.abs().max() > 1e-3


def test_a_forked_worker_never_starts_cuda_itself(monkeypatch):
    def load_on_cuda(*arguments, **options):
        raise RuntimeError("Cannot re-initialize CUDA in forked subprocess")

    embedder = hf_clsp.Embedder(tiny_model("vit"))
    expected = [row["embedding"] for row in pictures(4).to_iterable_dataset().map(embedder, batched=True)]
    # A fork inherits these, and a new process does not.
    monkeypatch.setattr("hf_clsp.embedding.embedder.has_cuda", lambda: True)
    monkeypatch.setattr(transformers.AutoModel, "from_pretrained", load_on_cuda)
    mapped = pictures(4).map(embedder, batched=True, num_proc=1)
    assert vectors_of(mapped) == pytest.approx(np.array(expected), abs=1e-5)


@pytest.mark.parametrize(("processes", "cards"), [(1, [0, 1, 2, 3]), (4, [2])])
def test_faiss_is_tried_on_the_cards_that_will_search(monkeypatch, processes, cards):
    Path("faiss.py").write_text(
        "import pathlib, numpy\n"
        "class IndexFlatIP:\n"
        "    __init__ = add = lambda *args: None\n"
        "    search = lambda *args: (None, numpy.arange(8))\n"
        "def index_cpu_to_gpus_list(index, gpus):\n"
        "    pathlib.Path('opened').write_text(str(gpus))\n"
        "    return index\n"
    )
    monkeypatch.setenv("PYTHONPATH", str(Path.cwd()), prepend=os.pathsep)
    monkeypatch.setenv("LOCAL_RANK", "2")
    monkeypatch.setattr(faiss, "get_num_gpus", lambda: 4)
    monkeypatch.setattr(Team, "gather", lambda self, value: [value])
    monkeypatch.setattr(gpu, "team", lambda: Team(size=processes))
    monkeypatch.setattr(gpu, "_failed_trial", gpu._failed_trial.__wrapped__)
    assert gpu.usable_gpus(5, with_torch=False).faiss_cards == cards
    assert Path("opened").read_text() == str(cards)


def test_output_that_windows_redirects_spells_the_greek_letters(monkeypatch):
    result = hf_clsp.prune(blobs(), k=5, tau=0.6)
    result.save("data")
    assert "β" in str(result)
    monkeypatch.setattr(sys, "stdout", file := io.TextIOWrapper(io.BytesIO(), "cp1252", write_through=True))
    print(result, result.explain(row=0))
    from_python = file.buffer.getvalue()
    assert main(["prune", "data", "--out", "again"]) == 0
    for written in (from_python, file.buffer.getvalue().removeprefix(from_python)):
        assert (b"alpha" in written, b"beta" in written, b"\\u" in written) == (True, True, False)
    assert main(["compare", "data", "--methods", "cc", "--epochs", "1", "--seeds", "2"]) == 0
    assert "•/o marks" in file.buffer.getvalue().decode("cp1252")
