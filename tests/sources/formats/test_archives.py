import io
import tarfile
import zipfile
from pathlib import Path

import pytest

import hf_clsp
from hf_clsp import InputError
from hf_clsp.runtime.cache import cache_folder
from hf_clsp.sources.formats import archives
from tests.support.data import image_bytes, named_sets, pictures, written

TABLE = b"id,candidates\n1,cat|dog\n"


def archive(name, files):
    if name.endswith(".zip"):
        with zipfile.ZipFile(name, "w", zipfile.ZIP_DEFLATED) as packed:
            for path, content in files.items():
                packed.writestr(path, content)
        return name
    with tarfile.open(name, "w:gz" if name.endswith("gz") else "w") as packed:
        for path, content in files.items():
            member = tarfile.TarInfo(path)
            if isinstance(content, Path):
                member.type, member.linkname, content = tarfile.SYMTYPE, str(content), b""
            member.size = len(content)
            packed.addfile(member, io.BytesIO(content))
    return name


@pytest.mark.parametrize("name", ["a.zip", "a.tar", "a.tar.gz"])
def test_an_archive_is_read_as_its_folder(name):
    files = {"pets/train.csv": TABLE, "__MACOSX/pets/._train.csv": b"junk"}
    assert named_sets(hf_clsp.load(archive(name, files))["train"]) == [["cat", "dog"]]


@pytest.mark.parametrize("name", ["a.zip", "a.tar"])
@pytest.mark.parametrize("path", ["../out.txt", "a/../../out.txt", "{here}/out.txt", "..\\out.txt", "C:/out.txt"])
def test_nothing_is_written_outside(name, path, tmp_path):
    with pytest.raises(InputError, match="outside its folder"):
        hf_clsp.load(archive(name, {"train.csv": TABLE, path.format(here=tmp_path): b"x"}))
    assert list(cache_folder("archives").iterdir()) == []
    assert [path.name for path in tmp_path.iterdir()] == [name]


def test_a_link_leads_nowhere(tmp_path):
    (tmp_path / "mine").mkdir()
    hf_clsp.load(archive("a.tar", {"link": tmp_path / "mine", "link/out.txt": b"x", "train.csv": TABLE}))
    assert list((tmp_path / "mine").iterdir()) == []


def test_a_table_in_an_archive_cannot_fetch_pictures_from_outside(tmp_path):
    picture = image_bytes(pictures(1))[0]
    table = f"file_name,candidates\nown.jpg,a\n{written('private.jpg', picture).absolute()},b\n"
    with pytest.raises(InputError, match=r"private\.jpg', and there is no such picture"):
        hf_clsp.load(archive("a.zip", {"metadata.csv": table.encode(), "own.jpg": picture}))


@pytest.mark.parametrize("name", ["a.zip", "a.tar.gz"])
def test_limits_are_checked_before_unpacking(name, monkeypatch):
    monkeypatch.setattr(archives, "_FREE_BYTES", 0)
    with pytest.raises(InputError, match="unpacks to more than the limit"):
        hf_clsp.load(archive(name, {"train.csv": bytes(5_000_000)}))
    monkeypatch.setattr(archives, "MOST_FILES", 1)
    with pytest.raises(InputError, match="limit of 1 files"):
        hf_clsp.load(archive(name, {"train.csv": TABLE, "test.csv": TABLE}))
    assert list(cache_folder("archives").iterdir()) == []


@pytest.mark.parametrize("name", ["a.zip", "a.tar", "a.tar.gz"])
def test_a_cut_archive(name):
    content = Path(
        archive(name, {f"{number}.jpg": image for number, image in enumerate(image_bytes(pictures(40)))})
    ).read_bytes()
    with pytest.raises(InputError, match="cut short"):
        hf_clsp.load(written(name, content[: len(content) // 2 + 100]))
