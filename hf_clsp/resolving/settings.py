"""What the user may choose about resolving. None of it chooses the model."""

from dataclasses import asdict, dataclass
from typing import Any, Self

from hf_clsp.core.errors import InputError, require_seed

# Memory follows the votes, but time follows rows × classes.
MOST_CELLS = 20_000_000_000


@dataclass(frozen=True)
class ResolvingSettings:
    within_sets: bool = False
    # By class name.
    class_descriptions: dict[str, str] | None = None
    min_accuracy: float | None = None
    # None leaves it to the number of rows.
    index: str | None = None
    seed: int = 0
    # Such as "a photo of a {}.". None leaves it to the kind of data.
    class_template: str | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "seed", require_seed(self.seed))
        if self.class_template is not None and "{}" not in str(self.class_template):
            raise InputError(
                f"The template {self.class_template!r} needs {{}} for the name, as in 'a photo of a {{}}'."
            )
        if not isinstance(self.within_sets, bool):
            raise InputError(f"within_sets must be True or False, not {self.within_sets!r}.")

    @classmethod
    def from_stored(cls, stored: dict[str, Any]) -> Self:
        return cls(**{name: stored[name] for name in cls.__dataclass_fields__ if name in stored})

    def as_dict(self) -> dict[str, Any]:
        return {name: value for name, value in asdict(self).items() if value is not None}


def check_size(num_rows: int, num_classes: int) -> None:
    if num_rows * num_classes > MOST_CELLS:
        raise InputError(
            f"{num_rows:,} rows × {num_classes:,} classes is too large to resolve: the limit is {MOST_CELLS:,}. "
            f"Resolve at most {MOST_CELLS // num_classes:,} rows at a time."
        )
