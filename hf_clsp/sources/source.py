"""What every reader returns."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from hf_clsp.core.provenance import Provenance
from hf_clsp.plumbing.tables import Splits


@dataclass(frozen=True)
class Source:
    splits: Splits
    provenance: Provenance


def licence_in(card_data: Mapping[str, Any]) -> str | None:
    """The licence that a card's header states."""
    stated = card_data.get("license")
    return ", ".join(map(str, stated)) if isinstance(stated, list) else stated and str(stated)
