"""The settings of one pruning, checked when they are made."""

from dataclasses import dataclass
from numbers import Real

from hf_clsp.core.errors import InputError, listing, require_seed, require_whole_number

METHODS = ("clsp",)
TIE_RULES = ("keep", "exact")
# The paper's setting for real candidate sets.
DEFAULT_K = 5
DEFAULT_TAU = 0.1


@dataclass(frozen=True)
class PruningSettings:
    method: str
    k: int
    tau: float
    ties: str
    seed: int


def pruning_settings(
    *, method: str | None = None, k: int | None = None, tau: float | None = None, ties: str = "keep", seed: int = 0
) -> PruningSettings:
    """Fill in the defaults, and refuse a bad value."""
    if method is not None and method not in METHODS:
        raise InputError(f"Unknown pruning method {method!r}. Choose from {listing(METHODS)}.")
    if ties not in TIE_RULES:
        raise InputError(f"Unknown tie rule {ties!r}. Choose from {listing(TIE_RULES)}.")
    if tau is not None and (isinstance(tau, bool) or not isinstance(tau, Real) or not 0 <= float(tau) <= 1):
        raise InputError(
            f"tau must be a number from 0 to 1, not {tau!r}. It is the share of a set's false labels to remove."
        )
    return PruningSettings(
        method=method or METHODS[0],
        k=DEFAULT_K if k is None else require_whole_number("k", k, least=1),
        tau=DEFAULT_TAU if tau is None else _as_written(tau),
        ties=ties,
        seed=require_seed(seed),
    )


def _as_written(tau: float) -> float:
    """`float(np.float32(0.6))` is above 0.6, which would remove a label too many."""
    return float(str(tau)) if hasattr(tau, "dtype") else float(tau)
