"""A checkpoint's small files, read without transformers, which a run with cached embeddings need not import."""

import json
from pathlib import Path
from typing import Any

from huggingface_hub import errors, hf_hub_download, try_to_load_from_cache

from hf_clsp.core.errors import InputError
from hf_clsp.plumbing.hub import hub_errors
from hf_clsp.plumbing.progress import notify


def model_file(location: str, revision: str | None, name: str) -> Path | None:
    """A file of a folder or of one commit of a Hub model, or None if it has no such file."""
    if Path(location).is_dir():
        return path if (path := Path(location, name)).is_file() else None
    # The cache also remembers which files a commit lacks.
    if (cached := try_to_load_from_cache(location, name, revision=revision)) is not None:
        return Path(cached) if isinstance(cached, str) else None
    with hub_errors(f"load the encoder {location!r}"):
        try:
            return Path(hf_hub_download(location, name, revision=revision))
        except errors.RemoteEntryNotFoundError:
            return None


def read_config(file: Path) -> dict[str, Any]:
    try:
        return json.loads(file.read_bytes())
    except ValueError as error:
        raise InputError(f"{file} is not valid JSON. Download or save the model again.") from error


def choose_prompt(location: str, revision: str | None, given: str | None) -> str:
    """The text to put before each input: `given`, or the model's own prompt of that name, or its default one."""
    if given == "":
        return given
    file = model_file(location, revision, "config_sentence_transformers.json")
    config = read_config(file) if file else {}
    name, prompts = given or config.get("default_prompt_name"), config.get("prompts") or {}
    if name not in prompts:
        return given or ""
    notify(f"Prompt: {prompts[name]!r}, which the encoder calls {name!r}. --prompt chooses another.")
    return prompts[name] or ""
