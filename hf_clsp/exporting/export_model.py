"""Write a trained model so that it runs on raw input where hf_clsp is not installed."""

import json
import shutil
from dataclasses import asdict, dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
from datasets import Dataset

from hf_clsp.core.errors import InputError, cause
from hf_clsp.core.manifest import CARD_NAME
from hf_clsp.exporting.model_forms import Portable, portable_forms
from hf_clsp.exporting.portable.form import CannotExportError, Form, Takes, largest_difference
from hf_clsp.hub.cards import Card
from hf_clsp.hub.loading import without_transformers_bars
from hf_clsp.hub.model_folder import read_record, write_model_folder
from hf_clsp.runtime.messages import logger
from hf_clsp.runtime.staging import check_output_folder, disk_errors
from hf_clsp.training.card import write_model_card
from hf_clsp.training.predict import TOP_CONFIDENCES, TOP_LABELS, predict, record_of, saved_model


@dataclass(frozen=True)
class _Export:
    runtime: str
    runtime_version: str
    takes: Takes
    checked_inputs: int
    largest_difference: float


@without_transformers_bars()
def export_model(
    model: str | Path, folder: str | Path, *, encoder: str | Path | None = None, image_size: int | None = None
) -> dict[str, Any]:
    """Write one model that holds every step from the raw input to the class, and needs no hf_clsp or remote code.

    It is loaded again and compared with `predict` before it gets its name. Its README.md has an example to run.

    Args:
        model: A folder that `train` wrote, or its Hub id. It is not changed.
        folder: A new or empty folder, or an earlier export, which is replaced.
        encoder: The Hub id or folder of what made the model's embeddings, if the model's record cannot find it.
        image_size: The size at which that encoder saw its images, if it is not the encoder's own.

    Returns:
        The `runtime` (`"transformers"`, `"sentence-transformers"` or `"onnxruntime"`) and its `runtime_version`; what
        the model `takes` (`"text"`, `"images"`, `"columns"` or `"embeddings"`); and the `largest_difference` from
        our probabilities on a number of `checked_inputs`.
    """
    folder = Path(folder).expanduser()
    _check_folder(folder)
    name = saved_model(model)
    record = _training_record(name)
    portable = portable_forms(name, record, encoder, image_size)
    ours = _our_probabilities(name, portable, encoder, image_size)

    facts: dict[str, Any] = {}

    def save(staging: Path) -> None:
        facts.update(asdict(_write_first_that_works(name, portable, ours, staging, folder)))
        # `write_model_folder` writes the record after this has run.
        record["export"] = facts | _for_the_card(portable, staging)
        with_own_text = folder if (folder / CARD_NAME).is_file() else Path(name)
        write_model_card(staging / CARD_NAME, with_own_text, record)

    write_model_folder(save, record, folder, "model")
    return facts


def _for_the_card(portable: Portable, staging: Path) -> dict[str, Any]:
    """The encoder is noted again, because the user may have named one that the provenance does not know."""
    encoder = portable.encoder.facts if portable.encoder else {}
    return {
        "encoder": encoder.get("encoder"),
        # Only an encoder from the Hub has a revision.
        "encoder_is_on_hub": "revision" in encoder,
        "needs_timm": json.loads((staging / "config.json").read_bytes()).get("model_type") == "timm_wrapper",
    }


def _check_folder(folder: Path) -> None:
    earlier = read_record(folder, "model")
    if earlier is not None and "export" not in earlier:
        raise InputError(f"{folder} holds a trained model, which is left as it is. Choose a new or empty folder.")
    check_output_folder(folder, is_ours=earlier is not None)
    Card.read(folder / CARD_NAME)


def _training_record(name: str) -> dict[str, Any]:
    if not (record := record_of(name)):
        raise InputError(f"{name} has no training.json from hf_clsp. Give the folder that `hf-clsp train` wrote.")
    if "export" in record:
        raise InputError(f"{name} is already an exported model. Copy it, or upload it with `hf-clsp push`.")
    if record.get("plain_module"):
        raise InputError(
            f"{name} holds the weights of your own nn.Module but not its code, so it cannot be exported. Load "
            "model.safetensors into that module, which needs no hf_clsp; `torch.onnx.export` can then export it."
        )
    return record


def _our_probabilities(name: str, portable: Portable, encoder: str | Path | None, size: int | None) -> np.ndarray:
    count = len(portable.classes)
    rows: Dataset = predict(name, portable.trial_rows, top_k=max(count, 2), encoder=encoder, image_size=size)
    best_first = rows.select_columns([TOP_LABELS, TOP_CONFIDENCES])[:]
    return np.take_along_axis(np.array(best_first[TOP_CONFIDENCES]), np.argsort(best_first[TOP_LABELS]), axis=1)


def _write_first_that_works(name: str, portable: Portable, ours: np.ndarray, staging: Path, folder: Path) -> _Export:
    reasons = []
    for form in portable.forms:
        logger.info(f"Exporting for {form.runtime}, and checking the result.")
        try:
            difference = _write_and_check(form, portable, ours, staging, folder)
        except CannotExportError as error:
            reasons.append(f"For {form.runtime}: {error}.")
            shutil.rmtree(staging)
            staging.mkdir()
        else:
            return _Export(form.runtime, version(form.runtime), portable.takes, len(ours), difference)
    raise InputError(
        f"{name} cannot be exported. {' '.join(reasons)} Use it with `hf-clsp predict`, or train with another model "
        "or encoder."
    )


def _write_and_check(form: Form, portable: Portable, ours: np.ndarray, staging: Path, folder: Path) -> float:
    try:
        with disk_errors(folder):
            form.write(staging)
        exported = form.run(staging, portable.trial_inputs)
    except (CannotExportError, OSError):
        raise
    except Exception as error:  # Three libraries run the architecture's own code here, and may raise anything.
        raise CannotExportError(cause(error.__cause__ or error)) from error
    return round(largest_difference(ours, exported), 6)
