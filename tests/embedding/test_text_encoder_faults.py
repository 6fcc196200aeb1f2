import pytest
from datasets import Dataset

import hf_clsp
from tests.support.data import snapshot
from tests.support.hub import Handler
from tests.support.training import sentences, tiny_clip, tiny_model


@pytest.fixture
def mirror(hub, monkeypatch):
    """Unlike the Hub, it does not say in a header what is missing."""
    monkeypatch.setattr(Handler, "missing", lambda self, code: self.reply(b"Not Found", 404))
    return hub


def publish(hub, repo_id, without=()):
    files = {str(name).rpartition("/")[2]: data for name, data in snapshot(tiny_model("bert")).items()}
    hub.add_repo(repo_id, {name: data for name, data in files.items() if name not in without}, kind="models")


def texts():
    return Dataset.from_dict({"text": list(sentences(4)["text"])})


def test_behind_a_mirror_an_optional_file_may_be_missing(mirror, repo_id):
    publish(mirror, repo_id)
    assert len(hf_clsp.embed(texts(), repo_id)["embedding"][0]) == 16


@pytest.mark.parametrize("has_config", [False, True])
def test_behind_a_mirror_a_missing_model_is_called_missing(mirror, repo_id, has_config):
    if has_config:
        publish(mirror, repo_id, without=["model.safetensors"])
    with pytest.raises(hf_clsp.InputError, match=r"does not have it.*HTTP 404"):
        hf_clsp.embed(texts(), repo_id)


def test_clip_is_refused_for_texts():
    with pytest.raises(hf_clsp.InputError, match="made to compare texts with pictures"):
        hf_clsp.embed(texts(), tiny_clip())
