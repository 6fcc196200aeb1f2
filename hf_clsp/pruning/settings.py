"""The settings of one pruning, checked when they are made."""

import inspect
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from numbers import Real
from typing import TYPE_CHECKING, Any, Self

from hf_clsp.core.errors import InputError, listing, require_number, require_seed, require_whole_number
from hf_clsp.core.plugins import import_class, names_a_class
from hf_clsp.core.pruning_methods import ADAPTIVE, CLSP, METHODS, PruningMethod, pruning_method
from hf_clsp.neighbours.settings import EXACT, default_k, index_name

if TYPE_CHECKING:
    from hf_clsp.pruning.scorer import Scorer

TIE_RULES = ("keep", "exact")
_STORED = ("method", "k", "tau", "ties", "seed", "coverage", "max_error", "index")
# What an audit is sized for, when no budget is named.
DEFAULT_BUDGET = 0.05


@dataclass(frozen=True)
class PruningSettings:
    """At most one of `tau`, `coverage` and `max_error` is set. With none, the coverage is automatic."""

    method: str
    # None until the number of rows is known.
    k: int | None
    tau: float | None
    ties: str
    seed: int
    coverage: float | None = None
    max_error: float | None = None
    index: str = EXACT
    # A user's own, which `method` then names.
    scorer: "Scorer | None" = field(default=None, compare=False)
    # No index was asked for, and the method can do with an approximate one where there are many rows.
    is_index_open: bool = field(default=False, compare=False)

    @classmethod
    def from_stored(cls, stored: Mapping[str, Any]) -> Self:
        """Those that `as_dict` gave. A scorer that they name is not imported: the data may be anybody's."""
        return cls(**{name: stored[name] for name in _STORED if name in stored})

    @property
    def traits(self) -> PruningMethod:
        return pruning_method(self.method)

    def k_for(self, num_rows: int) -> int:
        return self.k or default_k(num_rows)

    def for_rows(self, num_rows: int) -> Self:
        return replace(self, k=self.k_for(num_rows))

    def as_dict(self) -> dict[str, Any]:
        named = {name: getattr(self, name) for name in _STORED} | {"index": None if self.index == EXACT else self.index}
        return {name: value for name, value in named.items() if value is not None or name == "tau"}


def pruning_settings(
    *,
    method: "str | Scorer | None" = None,
    k: int | None = None,
    tau: float | None = None,
    ties: str = "keep",
    seed: int = 0,
    coverage: float | None = None,
    max_error: float | None = None,
    index: str | None = EXACT,
) -> PruningSettings:
    """Fill in the defaults, and refuse a bad value."""
    if ties not in TIE_RULES:
        raise InputError(f"Unknown tie rule {ties!r}. Choose from {listing(TIE_RULES)}.")
    targets = {"--tau": tau, "--coverage": coverage, "--max-error": max_error}
    if len(given := [flag for flag, value in targets.items() if value is not None]) > 1:
        raise InputError(f"{' and '.join(given)} each say how far to prune. Give one of them.")
    name, scorer = _name_and_scorer(method if method is not None else ADAPTIVE if k is None and tau is None else CLSP)
    traits = pruning_method(name)
    if tau is not None and not traits.has_tau:
        title = traits.title[0].upper() + traits.title[1:]
        raise InputError(f"--tau belongs to the paper's rule, --method clsp. {title} takes --coverage.")
    k, tau = traits.default_k if k is None else k, tau if given else traits.default_tau
    return PruningSettings(
        method=name,
        scorer=scorer,
        k=None if k is None else require_whole_number("k", k, least=1),
        tau=None if tau is None else _share("tau", tau, "It is the share of a set's false labels to remove."),
        ties=ties,
        seed=require_seed(seed),
        coverage=None
        if coverage is None
        else _share("coverage", coverage, "It is the share of extra labels to remove."),
        max_error=None if max_error is None else require_budget(max_error),
        index=EXACT if index is None else index_name(index),
        is_index_open=index is None and name == ADAPTIVE,
    )


def _name_and_scorer(method: Any) -> "tuple[str, Scorer | None]":
    if isinstance(method, str) and not names_a_class(method):
        if method.lower() not in METHODS:
            raise InputError(
                f"Unknown pruning method {method!r}. Choose from {listing(METHODS)}, or name a scorer of your own as "
                "module:Class."
            )
        return method.lower(), None
    # It brings NumPy with it, which `--help` must not import.
    from hf_clsp.pruning.scorer import Scorer

    given: Any = import_class(method) if isinstance(method, str) else method
    kind = given if isinstance(given, type) else type(given)
    if not issubclass(kind, Scorer) or inspect.isabstract(kind):
        raise InputError(f"{kind.__name__} is not a scorer. Subclass hf_clsp.Scorer, and define `score(self, data)`.")
    if given is kind:
        try:
            inspect.signature(kind).bind()
        except TypeError as error:
            raise InputError(
                f"{kind.__name__} cannot be made without arguments ({error}). Give them defaults, or pass an instance."
            ) from error
    # The module and not the file, so that no path of the user's machine is published with the data.
    return f"{kind.__module__}:{kind.__name__}", kind() if given is kind else given


def require_budget(max_error: float) -> float:
    if isinstance(max_error, bool) or not isinstance(max_error, Real) or not 1e-9 <= float(max_error) < 1:
        raise InputError(
            f"The error budget must be above 0 and below 1, not {max_error!r}. For 2%, write 0.02. "
            "No audit can prove an error of 0."
        )
    return _as_written(max_error)


def _share(name: str, value: float, meaning: str) -> float:
    require_number(name, value, least=0, most=1, advice=meaning)
    return _as_written(value)


def _as_written(share: float) -> float:
    """`float(np.float32(0.6))` is above 0.6, which would remove a label too many."""
    return float(str(share)) if hasattr(share, "dtype") else float(share)
