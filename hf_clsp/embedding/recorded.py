"""Find again the encoder that a provenance records."""

from pathlib import Path
from typing import Any

from hf_clsp.core.errors import InputError, option
from hf_clsp.embedding.encoder import PIXELS, Encode, Encoder, choose_encoder, folder_used_before


def recorded_encoder(facts: dict[str, Any], given: str | Path | Encode | None, *, for_text: bool) -> Encoder | None:
    """The encoder of an embedding step's `facts`, set up as it was then, or None if it cannot be found.

    `given` stands in for one that has moved, or that was a callable.
    """
    size = None if for_text else facts.get("image_size")
    if given is None and (facts.get("encoder") == PIXELS or "revision" in facts):
        return choose_encoder(facts["encoder"], size, for_text=for_text, revision=facts.get("revision"))
    if (choice := given or folder_used_before(facts.get("weights"))) is None:
        return None
    chosen = choose_encoder(choice, size, for_text=for_text)
    if "weights" in facts and chosen.facts.get("weights", facts["weights"]) != facts["weights"]:
        raise InputError(
            f"The files in {str(choice)!r} are not those of the encoder that made the embeddings. "
            f"Give that one as {option('encoder')}."
        )
    return chosen
