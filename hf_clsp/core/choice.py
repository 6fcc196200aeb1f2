"""How far a pruning went, and why. docs/pruning.md describes the keys."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, fields
from typing import Any, Literal, Self


@dataclass(frozen=True)
class Bound:
    """What an audit shows of the cut that it allowed."""

    max_error: float
    confidence: float
    alpha_bound: float
    audited_rows: int
    blank_rows: int
    errors: int
    # Audited rows whose set never held their true label, which α does not count. Release 1 did not record it.
    audited_missing: int | None = None
    # Rows that were added after the audit. Each that lost a label counts as an error.
    uncovered_rows: int | None = None


@dataclass(frozen=True)
class Choice:
    by: Literal["tau", "coverage", "automatic", "max_error"]
    coverage: float | None = None
    # What an automatic coverage was taken from.
    measures: Mapping[str, float] = field(default_factory=dict)
    bound: Bound | None = None
    # Where nothing was removed: the β of the smallest possible cut.
    mildest_beta: float | None = None

    def as_dict(self) -> dict[str, Any]:
        """Flat, and without the keys that do not apply."""
        flat = {"by": self.by, "coverage": self.coverage, **self.measures, **(asdict(self.bound) if self.bound else {})}
        return {key: value for key, value in (flat | {"mildest_beta": self.mildest_beta}).items() if value is not None}

    @classmethod
    def from_dict(cls, flat: Mapping[str, Any]) -> Self:
        rest = dict(flat)
        bound = {each.name: rest.pop(each.name) for each in fields(Bound) if each.name in rest}
        by, coverage, mildest_beta = rest.pop("by"), rest.pop("coverage", None), rest.pop("mildest_beta", None)
        return cls(by, coverage, rest, Bound(**bound) if bound else None, mildest_beta)


RESERVED_KEYS = frozenset(each.name for record in (Bound, Choice) for each in fields(record))
