"""Every test talks to a loopback Hub and has a cache of its own, set before the libraries read their environment."""

import gc
import json
import os
import shutil
import socket
import tempfile
import uuid
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from tests.support.browser import chromium, firefox
from tests.support.hub import TOKEN, Hub

# A parallel run's workers inherit the changes below, and so need to be told what came before them.
USERS_ENVIRONMENT = json.loads(os.environ.setdefault("HF_CLSP_USERS_ENVIRONMENT", json.dumps(dict(os.environ))))
HUB = Hub()
HOME = tempfile.mkdtemp(prefix="hf_clsp-tests-")
for name in ("HF_HUB_CACHE", "HF_DATASETS_CACHE", "HF_HUB_OFFLINE", "HF_DATASETS_OFFLINE"):
    os.environ.pop(name, None)
os.environ.update(
    HF_ENDPOINT=HUB.url,
    HF_HOME=HOME,
    HF_TOKEN=TOKEN,
    HF_HUB_DISABLE_TELEMETRY="1",
    HF_HUB_DISABLE_XET="1",
    HF_UPDATE_DOWNLOAD_COUNTS="0",
    # The suite checks the CPU's defaults and bit-identical results.
    CUDA_VISIBLE_DEVICES="",
)

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture(scope="module", autouse=True)
def frozen_imports():
    # Otherwise every full garbage collection walks through all that torch and transformers have imported so far.
    gc.freeze()


def pytest_unconfigure():
    HUB.shutdown()
    shutil.rmtree(HOME, ignore_errors=True)


@pytest.fixture(autouse=True)
def _isolated(tmp_path, monkeypatch):
    import datasets

    # The dataset viewer has a host of its own, whatever HF_ENDPOINT says.
    monkeypatch.setattr(datasets.config, "USE_PARQUET_EXPORT", False)
    monkeypatch.setattr(datasets.config, "HF_DATASETS_CACHE", Path(HOME, "datasets", uuid.uuid4().hex))
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def hub():
    HUB.requests.clear()
    yield HUB
    HUB.before_commit, HUB.is_full = None, False
    HUB.faults.clear()


@pytest.fixture
def waits(monkeypatch):
    """The seconds that our retries would sleep."""
    monkeypatch.setattr("hf_clsp.hub.retries.sleep", (slept := []).append)
    return slept


@pytest.fixture
def repo_id():
    """A name that no other test has, since the clients cache by name."""
    return f"me/data-{uuid.uuid4().hex[:8]}"


@pytest.fixture
def closed_port():
    """A loopback port that is ours, and on which nothing listens."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield held.getsockname()[1]


@pytest.fixture
def real_data():
    if "HF_CLSP_DATA" not in os.environ:
        pytest.skip("set HF_CLSP_DATA to the folder of real data")
    return Path(os.environ["HF_CLSP_DATA"])


@pytest.fixture
def real_hub_environment(real_data, tmp_path):
    """For a subprocess that downloads pretrained models from the real Hub."""
    return USERS_ENVIRONMENT | {"HF_DATASETS_CACHE": str(tmp_path / "cache"), "CUDA_VISIBLE_DEVICES": ""}


@pytest.fixture
def cli(capsys):
    """Runs a command in this process. Calling it expects success; `fails` expects one message and status 2."""
    from hf_clsp.cli.main import main

    class Cli:
        def run(self, expected, *words):
            capsys.readouterr()
            status = main([str(word) for word in words])
            self.out, self.err = capsys.readouterr()
            assert status == expected, self.err

        def __call__(self, *words):
            self.run(0, *words, "--json")
            return json.loads(self.out)

        def text(self, *words):
            self.run(0, *words)
            return self.out

        def fails(self, *words):
            self.run(2, *words)
            assert self.out == ""
            assert self.err.count("hf-clsp: error: ") == 1
            assert "Traceback" not in self.err
            return self.err.split("hf-clsp: error: ")[1]

    return Cli()


@pytest.fixture(scope="session", params=[chromium, firefox], ids=["chromium", "firefox"])
def browser(request, tmp_path_factory):
    downloads = tmp_path_factory.mktemp("downloads")
    with request.param(downloads) as started:
        started.downloads = downloads
        yield started


@pytest.fixture(scope="session")
def crowd():
    from tests.support.crowd import resolved_crowd

    return resolved_crowd()
