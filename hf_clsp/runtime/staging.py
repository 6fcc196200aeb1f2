"""Outputs that appear whole or not at all."""

import errno
import os
import shutil
import time
import uuid
from collections.abc import Collection, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from filelock import FileLock

from hf_clsp.core.errors import InputError, listing, option

_STAGING = ".hf_clsp-{}.partial"
_LOCK = ".hf_clsp.lock"
_SECONDS_TO_TAKE_A_LOCK = 60
_WHY_UNWRITABLE = {
    errno.ENOSPC: "the disk is full",
    errno.EDQUOT: "the disk quota is used up",
    errno.EFBIG: "a file is larger than this system allows",
    errno.EROFS: "the file system is read-only",
}


def visible_files(folder: Path) -> list[str]:
    """What a folder holds, leaving out `.git`, `.DS_Store` and their like."""
    return sorted(path.name for path in folder.iterdir() if not path.name.startswith(".")) if folder.is_dir() else []


def check_output_folder(folder: Path, *, is_ours: bool) -> None:
    """Refuse a folder that cannot be written, or that holds someone else's files."""
    nearest = _nearest(folder)
    if not nearest.is_dir():
        raise InputError(f"Cannot write to {folder}, because {nearest} is a file. Choose another folder.")
    if not os.access(nearest, os.W_OK):
        raise InputError(f"Cannot write to {folder}, because {nearest} is read-only. Choose another folder.")
    if not is_ours and (names := visible_files(folder)):
        raise InputError(
            f"{folder} already holds other files ({listing(names, most=3)}), and is left as it is. "
            "Choose a new or empty folder."
        )


def check_output_file(file: Path, suffixes: Collection[str], *, overwrite: bool) -> None:
    if file.suffix.lower() not in suffixes or file.is_dir():
        raise InputError(f"Cannot write {str(file)!r}. Name a file that ends in one of {listing(suffixes)}.")
    if file.exists() and not overwrite:
        raise InputError(f"{file} exists, and is left as it is. Choose another name, or give {option('overwrite')}.")
    check_output_folder(file.parent, is_ours=True)


@contextmanager
def disk_errors(place: object, way_out: str = "Make room there, or choose another place") -> Iterator[None]:
    """Say where a disk failed. Arrow, safetensors and others wrap the system's error, so it is known by its words."""
    try:
        yield
    except Exception as error:
        number = next((number for number in _WHY_UNWRITABLE if os.strerror(number) in str(error)), None)
        # torch says no more than that a write fell short.
        number = errno.ENOSPC if number is None and "unexpected pos" in str(error) else number
        if number is None or isinstance(error, InputError):
            raise
        explained = OSError(f"Cannot write to {place}: {_WHY_UNWRITABLE[number]}. Nothing was lost. {way_out}.")
        explained.errno = number
        raise explained from error


@contextmanager
def staging_folder(folder: Path) -> Iterator[Path]:
    """A hidden, temporary folder from which files can be renamed into `folder`, or which can become it."""
    with disk_errors(folder), scratch_folder(folder) as staging:
        yield staging


@contextmanager
def scratch_folder(folder: Path) -> Iterator[Path]:
    """As `staging_folder`, with the system's own errors. It is locked while in use, so a killed run's can be told."""
    for place in (folder, folder.absolute().parent):
        _clear_abandoned(place)
    holder = (folder if folder.is_dir() else folder.absolute().parent) / _STAGING.format(uuid.uuid4().hex[:12])
    try:
        holder.mkdir(parents=True)
        with FileLock(holder / _LOCK):
            (holder / "files").mkdir()
            yield holder / "files"
    finally:
        shutil.rmtree(holder, ignore_errors=True)


def _clear_abandoned(parent: Path) -> None:
    for holder in parent.glob(_STAGING.format("*")):
        # A lock that is held raises an OSError too.
        with suppress(OSError):
            has_begun = any(path.name != _LOCK for path in holder.iterdir())
            if has_begun or time.time() - holder.stat().st_mtime > _SECONDS_TO_TAKE_A_LOCK:
                with FileLock(holder / _LOCK, timeout=0):
                    pass
                shutil.rmtree(holder)


@contextmanager
def staging_file(path: Path) -> Iterator[Path]:
    """Where to write the file that then becomes `path`."""
    with staging_files([path]) as (staged,):
        yield staged


@contextmanager
def staging_files(paths: Collection[Path]) -> Iterator[list[Path]]:
    """Where to write the files that then become `paths`: all of them, or none."""
    with ExitStack() as stagings:
        staged = {path: stagings.enter_context(staging_folder(_nearest(path.parent))) / path.name for path in paths}
        yield list(staged.values())
        for file in staged.values():
            flush(file.parent)
        replace_together(staged)


def replace_together(staged: Mapping[Path, Path]) -> None:
    """Give each path its staged file, or remove it where none was staged. If a step fails, all are undone.

    The old files leave, last first, before the new ones come. So not even a kill leaves old and new side by side.
    """
    with ExitStack() as undo:
        # One file needs no more than one rename.
        for path, file in reversed(list(staged.items())) if len(staged) > 1 else ():
            if path.exists():
                file.parent.mkdir(parents=True, exist_ok=True)
                undo.callback(path.replace(file.with_name(f"{file.name}.earlier")).replace, path)
        for path, file in staged.items():
            if file.exists():
                path.parent.mkdir(parents=True, exist_ok=True)
                undo.callback(file.replace(path).unlink)
        undo.pop_all()


def _nearest(path: Path) -> Path:
    """`path` if it exists, or else the first folder above it that does."""
    return next(each for each in (path, *path.absolute().parents) if each.exists())


def write_file(path: Path, content: bytes) -> None:
    with staging_file(path) as staged:
        staged.write_bytes(content)


def flush(staging: Path) -> None:
    """Put the files on the disk before they get their names, so that a power cut cannot leave them empty."""
    for path in staging.rglob("*"):
        if path.is_file():
            with path.open("r+b") as file:
                os.fsync(file.fileno())


def become(staging: Path, folder: Path) -> bool:
    """Rename `staging` to `folder`, unless that exists, or another run has just made it."""
    if folder.exists():
        return False
    try:
        staging.rename(folder)
    except OSError:
        if not folder.exists():
            raise
        return False
    return True


@contextmanager
def folder_lock(folder: Path) -> Iterator[None]:
    """Held while files move into `folder`. It lies there, so that other users and machines see it too."""
    with FileLock(folder / _LOCK):
        try:
            yield
        finally:
            # Whoever waits on the old file notices, and makes a new one. Windows does not allow this.
            with suppress(OSError):
                (folder / _LOCK).unlink()
