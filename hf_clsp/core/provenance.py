"""How a dataset was made: its steps, and what each records."""

from typing import Any, NotRequired, TypedDict, cast

from hf_clsp.core.columns import CANDIDATES_NAMES, LABEL_NAMES, LOOSE_LABEL_NAMES, plain_name

# What a reader, a simulation or an encoder notes of its work. Each has keys of its own.
Facts = dict[str, Any]
# Among the source's facts: what its label column was taken to mean, where the columns do not show it.
LABELS_AS = "labels_as"
TRUTH, TRUSTED, VOTER = "truth", "trusted", "voter"


class _Step(TypedDict, total=False):
    # Of the columns that the step made, and whether they have changed since.
    digest: str
    edited: bool


class PruningStep(_Step):
    settings: dict[str, Any]
    choice: NotRequired[dict[str, Any]]
    search: NotRequired[dict[str, Any]]
    # What the scorer had to say.
    warnings: NotRequired[list[str]]
    # How many answers of a review the scores saw.
    answers: NotRequired[int]
    # Of the sets that it started from.
    original_digest: NotRequired[str | None]


class ResolvingStep(_Step, total=False):
    settings: dict[str, Any]
    # What the labels came from.
    evidence: dict[str, Any]
    calibration: dict[str, Any]


class Provenance(TypedDict, total=False):
    """The steps, in the order in which they ran. A missing step is unknown."""

    source: Facts
    voting: Facts
    candidates: Facts
    embedding: Facts
    pruning: PruningStep
    resolving: ResolvingStep


def steps_of(provenance: Provenance) -> dict[str, Facts]:
    """For code that treats all steps alike."""
    return cast(dict[str, Facts], provenance)


def voting_models(provenance: Provenance) -> list[Facts]:
    """Those that `vote` asked, each with its name as a `voter`."""
    return provenance.get("voting", {}).get("models", [])


def without_voters_columns(provenance: Provenance) -> Provenance:
    """For a model, which has no use for the columns that labels were read from. They may be named after voters."""
    steps = {step: dict(facts) for step, facts in steps_of(provenance).items()}
    steps.get("source", {}).pop("label_columns", None)
    (candidates := steps.get("candidates", {})).pop("columns", None)
    if plain_name(candidates.get("column", "label")) not in (*CANDIDATES_NAMES, *LABEL_NAMES, *LOOSE_LABEL_NAMES):
        candidates["column"] = "(name withheld)"
    return cast(Provenance, steps)


def with_every_step(provenance: Provenance) -> dict[str, Facts]:
    """An unknown step gets no facts, so that a template need not ask whether it is there."""
    return {step: steps_of(provenance).get(step, {}) for step in Provenance.__annotations__}
