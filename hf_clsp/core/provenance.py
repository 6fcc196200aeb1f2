"""How a dataset was made, kept as one line of its `DatasetInfo.description`.

That is the one free-form field which `map`, `select`, `filter` and `save_to_disk` all carry along.
"""

import json
from typing import Any, NotRequired, TypedDict

_STEPS = ("source", "candidates", "embedding", "pruning", "resolving")
# Facts by step. A missing step is unknown.
Provenance = dict[str, dict[str, Any]]


class PruningStep(TypedDict):
    settings: dict[str, Any]
    choice: NotRequired[dict[str, Any]]
    search: NotRequired[dict[str, Any]]
    # What the scorer had to say.
    warnings: NotRequired[list[str]]
    # How many answers of a review the scores saw.
    answers: NotRequired[int]
    digest: NotRequired[str]
    edited: NotRequired[bool]


_PREFIX = "hf_clsp provenance: "


def read_provenance(description: str) -> Provenance:
    """The provenance in a description. Datasets of different origin, once concatenated, have none."""
    records = {line.removeprefix(_PREFIX) for line in description.split("\n") if line.startswith(_PREFIX)}
    try:
        return json.loads(records.pop()) if len(records) == 1 else {}
    except json.JSONDecodeError:
        return {}


def write_provenance(description: str, provenance: Provenance) -> str:
    """The description with its provenance replaced and its own text kept."""
    own_text = "\n".join(line for line in description.split("\n") if not line.startswith(_PREFIX))
    return f"{own_text}\n{_PREFIX}{json.dumps(provenance)}".lstrip("\n")


def with_every_step(provenance: Provenance) -> Provenance:
    """An unknown step gets no facts, so that a template need not ask whether it is there."""
    return {step: provenance.get(step, {}) for step in _STEPS}
