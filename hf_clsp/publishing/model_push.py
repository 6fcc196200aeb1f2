"""Push a model folder to the Hub in one commit."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

from huggingface_hub import CommitInfo, CommitOperation, CommitOperationAdd, CommitOperationDelete, hf_hub_download

from hf_clsp.core.errors import InputError
from hf_clsp.core.manifest import CARD_NAME, RECORD_NAME
from hf_clsp.hub.cards import Card
from hf_clsp.hub.model_folder import is_model_file, read_record
from hf_clsp.publishing.card import with_own_parts
from hf_clsp.publishing.commit import commit
from hf_clsp.runtime.staging import visible_files


def push_model_folder(
    folder: Path,
    record: dict[str, Any],
    repo_id: str,
    with_model: Callable[[Card, dict[str, Any], str], Card],
    *,
    private: bool | None,
    token: str | None,
) -> CommitInfo:
    """Upload the model's own files alone. `with_model` puts the run into the repository's card."""
    listed = record.get("files") or filter(is_model_file, visible_files(folder))
    uploads = [name for name in listed if name != CARD_NAME]
    if missing := [name for name in (*uploads, "config.json") if not _is_inside(folder, name)]:
        raise InputError(f"{folder / missing[0]} is missing. Copy the folder again, or train the model again.")
    local_card = Card.read(folder / CARD_NAME)

    def changes(repo_name: str, card: Card, remote_files: list[str]) -> list[CommitOperation]:
        if "export" in record and RECORD_NAME in remote_files:
            _refuse_trained_model(repo_name, token)
        # Both cards first describe this run, so that they differ only in what people wrote.
        card = with_own_parts(with_model(card, record, repo_name), with_model(local_card, record, repo_name))
        return [
            *(CommitOperationAdd(name, folder / name) for name in uploads),
            CommitOperationAdd(RECORD_NAME, (json.dumps(record, indent=2) + "\n").encode()),
            CommitOperationAdd(CARD_NAME, with_model(card, record, repo_name).to_bytes()),
            *(CommitOperationDelete(name) for name in remote_files if is_model_file(name) and name not in uploads),
        ]

    return commit(repo_id, "model", changes, "Upload a model with hf_clsp", private=private, token=token)


def _refuse_trained_model(repo_name: str, token: str | None) -> None:
    """`predict` and `train` need it, and an export cannot be turned back into it."""
    earlier = read_record(Path(hf_hub_download(repo_name, RECORD_NAME, token=token)).parent, "model")
    if earlier is not None and "export" not in earlier:
        raise InputError(
            f"{repo_name!r} holds a trained model, which the export would replace. Nothing was pushed. Push the export "
            "to another repository."
        )


def _is_inside(folder: Path, name: str) -> bool:
    """The names come from a file in the folder, and must not lead to the user's other files."""
    return not Path(name).is_absolute() and ".." not in Path(name).parts and (folder / name).is_file()
