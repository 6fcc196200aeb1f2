"""Unpack zip and tar archives, and .gz files, into the cache, safely."""

import gzip
import lzma
import shutil
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path, PureWindowsPath
from typing import Any

from hf_clsp.core.digests import file_digest
from hf_clsp.core.errors import InputError, cause
from hf_clsp.runtime.cache import cache_folder, caching, is_cached
from hf_clsp.runtime.progress import progress

SUFFIXES = (".zip", ".tar", ".tgz", ".tar.gz", ".tar.bz2", ".tar.xz")
MOST_FILES = 2_000_000
MOST_BYTES = 50 << 30
# Above the first gigabyte, an archive may grow by this factor. Pictures barely grow at all, and tables some tenfold.
MOST_GROWTH, _FREE_BYTES = 100, 1 << 30
_GZIP_START = b"\x1f\x8b"

# A file's name, its size, and a way to open it.
_Member = tuple[str, int, Callable[[], Any]]


def is_archive(path: Path) -> bool:
    return path.name.lower().endswith(SUFFIXES)


def unpack(path: Path) -> Path:
    """The folder with the archive's files. Links and devices are left out, so nothing in it points elsewhere."""
    folder = cache_folder("archives") / file_digest(path)[:32]
    if is_cached(folder):
        return folder
    try:
        with _open(path) as archive:
            members = _checked(_members(archive), path)
            with caching(folder) as staging, progress(f"Unpacking {path.name}", len(members), unit="files") as bar:
                staging.mkdir()
                for name, _, open_member in members:
                    (staging / name).parent.mkdir(parents=True, exist_ok=True)
                    with open_member() as source, (staging / name).open("wb") as target:
                        shutil.copyfileobj(source, target)
                    bar.update()
    except (tarfile.TarError, zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError, RuntimeError) as error:
        raise InputError(
            f"Cannot unpack {path}: it is cut short, damaged or has a password ({cause(error)}). Download it again."
        ) from error
    return folder


def decompressed(path: Path) -> Path:
    """A .gz file's content, as a file in the cache. Any other file is returned as it is."""
    if path.suffix.lower() != ".gz":
        return path
    with path.open("rb") as file:
        # Browsers decompress a download and keep its name, and pandas users call plain Parquet files .parquet.gz.
        if file.read(2) != _GZIP_START:
            return path
    plain = cache_folder("archives") / f"{file_digest(path)[:32]}{Path(path.stem).suffix.lower()}"
    if is_cached(plain):
        return plain
    most_bytes = _most_bytes(path)
    try:
        with gzip.open(path) as source, caching(plain) as staging, staging.open("wb") as target:
            while block := source.read(1 << 20):
                target.write(block)
                if target.tell() > most_bytes:
                    raise InputError(
                        f"{path} unpacks to more than {most_bytes:,} bytes, the limit for a file of its size. If you "
                        "trust it, unpack it yourself."
                    )
    except (gzip.BadGzipFile, zlib.error, EOFError) as error:
        raise InputError(
            f"Cannot unpack {path}: it is cut short or damaged ({cause(error)}). Download it again."
        ) from error
    return plain


def _most_bytes(path: Path) -> int:
    return min(MOST_BYTES, _FREE_BYTES + MOST_GROWTH * path.stat().st_size)


def _open(path: Path) -> zipfile.ZipFile | tarfile.TarFile:
    return zipfile.ZipFile(path) if path.suffix.lower() == ".zip" else tarfile.open(path)


def _members(archive: zipfile.ZipFile | tarfile.TarFile) -> Iterator[_Member]:
    if isinstance(archive, zipfile.ZipFile):
        for entry in archive.infolist():
            if not entry.is_dir():
                yield entry.filename.replace("\\", "/"), entry.file_size, partial(archive.open, entry)
    else:
        yield from (
            (entry.name, entry.size, partial(archive.extractfile, entry)) for entry in archive if entry.isfile()
        )


def _checked(members: Iterator[_Member], path: Path) -> list[_Member]:
    """All of the listing is checked before a byte is written."""
    most_bytes = _most_bytes(path)
    checked, total = [], 0
    for member in members:
        name = PureWindowsPath(member[0])
        if name.anchor or ".." in name.parts:
            raise InputError(f"{path} holds {member[0]!r}, which would be written outside its folder. It is refused.")
        checked.append(member)
        total += member[1]
        if len(checked) > MOST_FILES or total > most_bytes:
            raise InputError(
                f"{path} unpacks to more than the limit of {MOST_FILES:,} files, or to more than {most_bytes:,} "
                "bytes, the limit for an archive of its size. If you trust it, unpack it yourself and give the folder."
            )
    return checked
