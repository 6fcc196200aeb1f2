"""SageMaker Ground Truth's output manifest. A job gives class numbers under its name, and the names in its metadata."""

from collections.abc import Iterator
from typing import Any

from hf_clsp.sources.roles.decision import TOOLS_LAYOUT, Decision
from hf_clsp.sources.roles.table import Table
from hf_clsp.sources.tools.tool import Tool, one_question
from hf_clsp.sources.ways.records import NotUnderstood, Records, Vote
from hf_clsp.sources.ways.way import Role


def _jobs(table: Table) -> list[str]:
    names = [name.removesuffix("-metadata") for name in table.matching(".+-metadata")]
    return [name for name in names if name in table.names]


def _answers(numbers: Any, metadata: Any) -> Iterator[Vote]:
    if numbers is None or (metadata or {}).get("failure-reason"):
        return
    if (name := metadata.get("class-name")) is not None:
        yield Vote(name, _voter(metadata))
    elif isinstance(numbers, list) and (metadata.get("class-map") or not numbers):
        yield from (Vote(_name_of(number, metadata["class-map"]), _voter(metadata)) for number in numbers)
    else:
        raise NotUnderstood("and its metadata names no class for the whole item. Spans and boxes cannot be read.")


def _name_of(number: Any, names: dict[str, str | None]) -> str:
    if (name := names.get(str(number))) is None:
        raise NotUnderstood(f"but the class-map of its metadata has no {number!r:.20}. Correct that record.")
    return name


def _voter(metadata: dict[str, Any]) -> str:
    """The manifest holds the workers' combined answer, or that of the job's own model."""
    return "automatic" if metadata.get("human-annotated") == "no" else "workers"


def _votes(table: Table) -> Decision | None:
    job = one_question(table, _jobs(table))
    if job is None:
        return None
    others = tuple(name for name in _jobs(table) if name != job)
    return Decision((Records(Role.VOTES, (job, f"{job}-metadata"), TOOLS_LAYOUT, _answers),), ignored=others)


TOOL = Tool(
    "SageMaker Ground Truth",
    lambda table: bool(table.find("source", "source-ref") and _jobs(table)),
    r".+-metadata",
    _votes,
)
