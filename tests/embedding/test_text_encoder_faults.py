from pathlib import Path

import pytest
import transformers
from datasets import Dataset

import hf_clsp
from hf_clsp.hub.loading import loading
from tests.support.hub import Handler
from tests.support.training import sentences, tiny_clip, tiny_model


@pytest.fixture
def mirror(hub, monkeypatch):
    """Unlike the Hub, it does not say in a header what is missing."""
    monkeypatch.setattr(Handler, "missing", lambda self, code: self.reply(b"Not Found", 404))
    return hub


def texts():
    return Dataset.from_dict({"text": list(sentences(4)["text"])})


def test_behind_a_mirror_an_optional_file_may_be_missing(mirror, repo_id):
    files = {file.name: file.read_bytes() for file in Path(tiny_model("bert")).iterdir()}
    mirror.add_repo(repo_id, files, kind="models")
    assert len(hf_clsp.embed(texts(), repo_id)["embedding"][0]) == 16


def test_behind_a_mirror_a_missing_model_is_called_missing(mirror, repo_id):
    with pytest.raises(hf_clsp.InputError, match=r"does not have it.*HTTP 404"):
        hf_clsp.embed(texts(), repo_id)
    # transformers says that it could not connect.
    with pytest.raises(hf_clsp.InputError, match=r"does not have it.*HTTP 404"), loading(repo_id, "an encoder"):
        transformers.AutoConfig.from_pretrained(repo_id)


def test_clip_is_refused_for_texts():
    with pytest.raises(hf_clsp.InputError, match="made to compare texts with pictures"):
        hf_clsp.embed(texts(), tiny_clip())
