"""Find again the encoder that a provenance records."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from hf_clsp.core.errors import InputError, option
from hf_clsp.embedding.encoder import Encoder, choose_encoder, folder_used_before
from hf_clsp.embedding.model import Encode
from hf_clsp.embedding.names import PIXELS, full_name


def recorded_encoder(facts: dict[str, Any], given: str | Path | Encode | None, *, for_text: bool) -> Encoder | None:
    """The encoder of an embedding step's `facts`, set up as it was then, or None if it cannot be found.

    `given` stands in for one that has moved, or that was a callable.
    """
    size = None if for_text else facts.get("image_size")
    is_named = given is None and (facts.get("encoder") == PIXELS or "revision" in facts)
    if (choice := facts["encoder"] if is_named else given or folder_used_before(facts.get("weights"))) is None:
        return None
    # A short name's own image size, and a model's default prompt, apply only if they did then.
    chosen = choose_encoder(
        full_name(choice) if isinstance(choice, str) and "encoder" in facts else choice,
        size,
        for_text=for_text,
        revision=facts.get("revision") if is_named else None,
        prompt=None if callable(choice) or "encoder" not in facts else facts.get("prompt", ""),
    )
    if "weights" in facts and chosen.facts.get("weights", facts["weights"]) != facts["weights"]:
        raise InputError(
            f"The files in {str(choice)!r} are not those of the encoder that made the embeddings. "
            f"Give that one as {option('encoder')}."
        )
    return replace(chosen, unit_length=bool(facts.get("unit_length")))
