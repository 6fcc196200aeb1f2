"""Decide whether a name is a path or a Hub id, and read it."""

from pathlib import Path

from hf_clsp.core.errors import InputError
from hf_clsp.plumbing.hub import looks_like_hub_id
from hf_clsp.sources.data_files import DATA
from hf_clsp.sources.formats.archives import is_archive
from hf_clsp.sources.formats.files import NUMPY, format_suffix
from hf_clsp.sources.hub import read_hub
from hf_clsp.sources.local import read_local
from hf_clsp.sources.options import SourceOptions
from hf_clsp.sources.source import Source

HUB_PREFIX = "hf://datasets/"


def read_source(source: str | Path, options: SourceOptions) -> Source:
    """Readers may use `options.limit` to read less; the caller still has to apply it."""
    name, path = str(source), Path(source).expanduser()
    if name.startswith(HUB_PREFIX):
        return read_hub(name.removeprefix(HUB_PREFIX), options.config_name)
    if name and path.exists():
        return read_local(path, options)
    is_file_name = format_suffix(path) in (*DATA, *NUMPY, ".txt") or is_archive(path)
    if isinstance(source, str) and looks_like_hub_id(name) and not is_file_name:
        return read_hub(name, options.config_name)
    raise InputError(
        f"There is no file or folder {name!r}. Check the path. A Hub dataset is written owner/name, or "
        f"{HUB_PREFIX}owner/name where a local folder has the owner's name."
    )
