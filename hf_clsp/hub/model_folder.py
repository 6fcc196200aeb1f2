"""A folder with a `save_pretrained` model, and a record of its training."""

import json
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

from hf_clsp._version import __version__
from hf_clsp.core.errors import InputError
from hf_clsp.core.manifest import RECORD_NAME
from hf_clsp.runtime.staging import become, check_output_folder, flush, folder_lock, replace_together, staging_folder

FORMAT_VERSION = 1
# What the libraries save of a model and its processor. One left by an earlier model could be loaded with the next.
_MODEL_FILES = (
    *("config.json", "model*.safetensors*", "*processor_config.json", "chat_template.jinja"),
    *("tokenizer*", "special_tokens_map.json", "added_tokens.json", "vocab.*", "merges.txt", "*piece*.model"),
    *("model.onnx", "model.onnx.data", "modules.json", "config_sentence_transformers.json", "sentence_*_config.json"),
)
# sentence-transformers keeps each layer in a numbered folder.
_LAYER_FOLDER = re.compile(r"\A\d+_\w+/")


def is_model_file(name: str) -> bool:
    name = _LAYER_FOLDER.sub("", name)
    return "/" not in name and any(Path(name).match(pattern) for pattern in _MODEL_FILES)


def read_record(folder: Path, kind: str) -> dict[str, Any] | None:
    """The record of a folder of ours, or None for any other folder."""
    try:
        record = json.loads((folder / RECORD_NAME).read_bytes())
        if record["format"] != f"hf_clsp {kind}":
            return None
        is_newer = record["format_version"] > FORMAT_VERSION
    except (OSError, ValueError, KeyError, TypeError):
        return None
    if is_newer:
        raise InputError(f"{folder} has format version {record['format_version']}, which is too new. Upgrade hf_clsp.")
    return record


def write_record(folder: Path, record: dict[str, Any], kind: str) -> None:
    version = {"format": f"hf_clsp {kind}", "format_version": FORMAT_VERSION, "hf_clsp_version": __version__}
    (folder / RECORD_NAME).write_text(json.dumps(version | record, indent=2) + "\n", encoding="utf-8")


def check_model_folder(folder: Path, kind: str) -> None:
    """A folder of ours, of the same `kind`, may be written again; its other files stay."""
    check_output_folder(folder, is_ours=read_record(folder, kind) is not None)


def write_model_folder(save: Callable[[Path], object], record: dict[str, Any], folder: Path, kind: str) -> None:
    with staging_folder(folder) as staging:
        save(staging)
        written = _files_in(staging)
        write_record(staging, record | {"files": written}, kind)
        flush(staging)
        if become(staging, folder):
            return
        with folder_lock(folder):
            check_model_folder(folder, kind)
            earlier = (read_record(folder, kind) or {}).get("files", [])
            gone = sorted(set(filter(is_model_file, earlier)) - set(written))
            # The record makes the folder ours, and nothing loads before its config.json has come.
            names = [RECORD_NAME, *sorted([*gone, *written], key=lambda name: Path(name).name == "config.json")]
            replace_together({folder / name: staging / name for name in names})
            for layer in {(folder / name).parent for name in gone}:
                if layer.is_dir() and not any(layer.iterdir()):
                    layer.rmdir()


def _files_in(staging: Path) -> list[str]:
    names = (path.relative_to(staging).as_posix() for path in staging.rglob("*") if path.is_file())
    return sorted(name for name in names if not name.startswith("."))
