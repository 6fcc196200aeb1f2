"""The folder that `hf-clsp train` writes: a `save_pretrained` model, and a record of its training."""

import json
from pathlib import Path
from typing import Any

from transformers import PreTrainedModel

from hf_clsp._version import __version__
from hf_clsp.plumbing.staging import check_output_folder, folder_lock, staging_folder
from hf_clsp.training.models import FORMAT_VERSION

RECORD_NAME = "training.json"
_FORMAT = "hf_clsp model"


def check_model_folder(folder: Path) -> None:
    """A folder of ours may be written again; its other files stay."""
    try:
        is_ours = json.loads((folder / RECORD_NAME).read_bytes())["format"] == _FORMAT
    except (OSError, ValueError, KeyError, TypeError):
        is_ours = False
    check_output_folder(folder, is_ours=is_ours)


def write_model_folder(model: PreTrainedModel, record: dict[str, Any], folder: Path) -> None:
    version = {"format": _FORMAT, "format_version": FORMAT_VERSION, "hf_clsp_version": __version__}
    with staging_folder(folder) as staging:
        model.save_pretrained(staging)
        (staging / RECORD_NAME).write_text(json.dumps(version | record, indent=2) + "\n", encoding="utf-8")
        with folder_lock(folder):
            check_model_folder(folder)
            if not folder.exists():
                staging.rename(folder)
                return
            # The record goes first: it is what makes the folder ours, should the rest be interrupted.
            for path in sorted(staging.iterdir(), key=lambda path: path.name != RECORD_NAME):
                path.replace(folder / path.name)
