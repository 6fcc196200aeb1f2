"""The Hub refuses, fails or drops the connection, and others push at the same time."""

import itertools
import re
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace

import pytest
from datasets import load_dataset

import hf_clsp
from hf_clsp import InputError
from hf_clsp.dataset.provenance import provenance_of
from tests.support.data import TESTS, blobs, snapshot, written

OURS_TO_RETRY, THE_CLIENTS = ("create", "info", "validate", "commit"), ("preupload", "lfs_batch", "put_blob")


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    return [hf_clsp.save(blobs(rows), tmp_path_factory.mktemp("saved") / "data") for rows in (5, 6)]


@pytest.fixture
def repo(hub, repo_id, saved, waits, monkeypatch):
    """A repository with five rows, and a folder with six to push over them."""
    monkeypatch.setattr("huggingface_hub.utils._http.time", SimpleNamespace(sleep=float))
    shutil.copytree(saved[1], "new")
    return hub.add_repo(repo_id, snapshot(saved[0]))


@pytest.mark.parametrize("fault", [429, "page", "drop"])
@pytest.mark.parametrize("route", [*OURS_TO_RETRY, *THE_CLIENTS])
def test_a_passing_fault_is_retried_by_us_or_the_client_and_not_by_both(hub, repo, waits, route, fault):
    hub.faults[route] = iter([fault, fault])
    hf_clsp.push("new", repo.name)
    assert (repo.commits, waits) == (2, [1, 2] if route in OURS_TO_RETRY else [])
    assert sum(path.endswith(".parquet") for path in repo.files) == 1


@pytest.mark.parametrize(
    ("fault", "message", "tries"),
    [
        (401, r"refused the token \(HTTP 401: Made to fail\)", 1),
        (403, r"refused the token \(HTTP 403: Made to fail\)", 1),
        (429, "limits how many requests", 6),
        (500, "answered HTTP 500", 6),
        ("drop", "could not be reached", 6),
    ],
)
@pytest.mark.parametrize("route", ["commit", "preupload"])
def test_a_lasting_fault_is_explained_and_the_repository_stays_whole(hub, repo, route, fault, message, tries):
    hub.faults[route], before = itertools.repeat(fault), repo.files
    hub.requests.clear()
    with pytest.raises(InputError, match=message):
        hf_clsp.push("new", repo.name)
    assert sum(f"/{route}/" in path for _, path in hub.requests) == tries
    assert (repo.files, repo.commits) == (before, 1)


@pytest.mark.parametrize(("fault", "message"), [(403, "refused the token"), (503, "HTTP 503"), ("drop", "be reached")])
def test_a_failed_upload_is_explained(hub, repo, fault, message):
    hub.faults["put_blob"] = itertools.repeat(fault)
    with pytest.raises(InputError, match=message):
        hf_clsp.push("new", repo.name)
    assert repo.commits == 1


def test_a_token_that_xet_is_refused_is_explained(hub, repo, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_DISABLE_XET", False)
    hub.faults["xet_token"] = itertools.repeat(403)
    with pytest.raises(InputError, match=r"refused the token \(HTTP 403: Made to fail"):
        hf_clsp.push("new", repo.name)
    assert any("xet-write-token" in path for _, path in hub.requests)


@pytest.mark.parametrize("line", ["license: MIT", "datasets: [data/raw/pets.csv]", "base_model: ./encoder"])
def test_a_refused_card_is_quoted_and_creates_nothing(hub, repo, line):
    card = Path("new/README.md")
    card.write_text(re.sub(r"^license: .*\n", "", card.read_text(), flags=re.M).replace("---\n", f"---\n{line}\n", 1))
    hub.requests.clear()
    with pytest.raises(InputError, match=rf'refused the card \("{line.partition(":")[0]}" with value'):
        hf_clsp.push("new", f"{repo.name}-2")
    assert ("POST", "/api/repos/create") not in hub.requests


def test_so_is_one_that_is_merged_with_the_repositorys(hub, repo):
    repo.commit({"README.md": repo.files["README.md"].replace(b"---\n", b"---\nlanguage: English\n", 1)})
    with pytest.raises(InputError, match=r'refused the card \("language" with value "English"'):
        hf_clsp.push("new", repo.name)
    assert hub.dataset(repo.name).commits == 2


@pytest.mark.parametrize(
    ("route", "first", "message"),
    [
        ("validate", [], "answered HTTP 502: Bad Gateway"),
        ("validate", [None], r"answered with an error page \(502 Bad Gateway\)"),
        ("commit", [], "answered HTTP 502: Bad Gateway"),
    ],
)
def test_a_lasting_error_page_leaves_no_empty_repository(hub, repo, waits, route, first, message):
    hub.faults[route] = itertools.chain(first, itertools.repeat("page"))
    with pytest.raises(InputError, match=message):
        hf_clsp.push("new", name := f"{repo.name}-2")
    assert (("datasets", name) in hub.repos, waits) == (False, [1, 2, 4, 8, 8])


@pytest.mark.parametrize("without_xet", [True, False])
def test_a_full_account_is_not_called_a_bad_token(hub, repo, monkeypatch, without_xet):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_DISABLE_XET", without_xet)
    hub.is_full, theirs = True, hub.add_repo(f"{repo.name}-empty")
    for name in (f"{repo.name}-2", theirs.name, theirs.name.removeprefix("me/")):
        with pytest.raises(InputError, match=r"reached a limit on the Hub \(HTTP 403.*storage limit reached"):
            hf_clsp.push("new", name)
    assert ("datasets", f"{repo.name}-2") not in hub.repos
    assert hub.dataset(theirs.name) is theirs


def test_a_new_repository_stays_if_someone_has_committed_or_it_cannot_be_deleted(hub, repo, capsys):
    def commit_and_refuse():
        hub.dataset(f"{repo.name}-2").commit({"notes.txt": b"mine"})
        hub.faults["commit"] = itertools.repeat(400)

    hub.before_commit = commit_and_refuse
    with pytest.raises(InputError, match="HTTP 400: Made to fail"):
        hf_clsp.push("new", f"{repo.name}-2")
    assert hub.dataset(f"{repo.name}-2").files == {"notes.txt": b"mine"}
    hub.faults["delete"] = iter([403])
    with pytest.raises(InputError, match="HTTP 400: Made to fail"):
        hf_clsp.push("new", f"{repo.name}-3")
    assert f"Cannot delete the empty repository '{repo.name}-3'" in capsys.readouterr().err


def test_what_is_read_from_the_hub_names_that_repository(repo):
    hf_clsp.push(hf_clsp.save(hf_clsp.load(written("pets.csv", "candidates\na|b\n")), "pets"), repo.name)
    source = provenance_of(hf_clsp.load(repo.name))["source"]
    assert source["name"] == "pets.csv"
    assert source["read_from"] == {"name": repo.name, "config": "default", "revision": repo.sha}


def test_a_commit_whose_answer_was_lost_is_not_made_twice(hub, repo):
    hub.faults["commit"] = iter(["drop after"])
    assert hf_clsp.push("new", repo.name).oid == repo.sha
    assert (repo.commits, len(load_dataset(repo.name)["train"])) == (2, 6)


def test_the_wait_that_the_hub_asks_for_is_kept_unless_it_is_long(hub, repo, waits):
    hub.faults["commit"] = iter([(429, {"Retry-After": seconds}) for seconds in (40, 3600)])
    with pytest.raises(InputError, match="Try again later"):
        hf_clsp.push("new", repo.name)
    assert waits == [40]


def test_reading_and_a_models_push_are_retried_too(hub, repo, waits):
    hub.faults["info"] = iter([502])
    assert len(hf_clsp.load(repo.name)["train"]) == 5
    hub.faults["commit"] = iter([500])
    hf_clsp.push(TESTS / "stored/v1/linear", repo.name)
    assert (waits, hub.model(repo.name).commits) == ([1, 1], 1)


def test_two_pushes_at_once_both_end_up_there(hub, repo):
    both, arrivals = threading.Barrier(2, timeout=60), itertools.count()
    hub.before_commit = lambda: next(arrivals) < 2 and both.wait()
    folders = [hf_clsp.save(blobs(rows), name, name) for name, rows in (("a", 7), ("b", 8))]
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda folder: hf_clsp.push(folder, repo.name), folders))
    assert [len(load_dataset(repo.name, name)["train"]) for name in ("default", "a", "b")] == [5, 7, 8]
    assert next(arrivals) == 3
