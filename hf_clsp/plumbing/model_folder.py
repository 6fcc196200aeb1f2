"""A folder with a `save_pretrained` model, and a record of its training."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

from hf_clsp._version import __version__
from hf_clsp.core.manifest import RECORD_NAME
from hf_clsp.plumbing.staging import check_output_folder, folder_lock, staging_folder

FORMAT_VERSION = 1


def check_model_folder(folder: Path, kind: str) -> None:
    """A folder of ours, of the same `kind`, may be written again; its other files stay."""
    try:
        is_ours = json.loads((folder / RECORD_NAME).read_bytes())["format"] == f"hf_clsp {kind}"
    except (OSError, ValueError, KeyError, TypeError):
        is_ours = False
    check_output_folder(folder, is_ours=is_ours)


def write_model_folder(save: Callable[[Path], object], record: dict[str, Any], folder: Path, kind: str) -> None:
    version = {"format": f"hf_clsp {kind}", "format_version": FORMAT_VERSION, "hf_clsp_version": __version__}
    with staging_folder(folder) as staging:
        save(staging)
        (staging / RECORD_NAME).write_text(json.dumps(version | record, indent=2) + "\n", encoding="utf-8")
        with folder_lock(folder):
            check_model_folder(folder, kind)
            if not folder.exists():
                staging.rename(folder)
                return
            # The record goes first: it is what makes the folder ours, should the rest be interrupted.
            for path in sorted(staging.iterdir(), key=lambda path: path.name != RECORD_NAME):
                path.replace(folder / path.name)
