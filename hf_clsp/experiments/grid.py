"""The settings that a sweep tries."""

from collections.abc import Iterable
from itertools import product
from typing import Any

from hf_clsp.core.errors import InputError
from hf_clsp.core.pruning_methods import ADAPTIVE, ADAPTIVE_K, CLSP, METHODS
from hf_clsp.pruning.settings import PruningSettings, pruning_settings

_KS = (5, 10, 20, 50, 100, 150)
_TAUS = (0.1, 0.2, 0.4, 0.6, 0.8, 1.0)
_COVERAGES = tuple(step / 10 for step in range(1, 11))


def sweep_settings(
    *, method: Any, k: Any, tau: Any, coverage: Any, ties: str, seed: int, num_rows: int | None = None
) -> list[PruningSettings]:
    """Every combination, checked. Default values of k shrink to what `num_rows` allows."""
    ks, taus, coverages = _as_list("k", k), _as_list("tau", tau), _as_list("coverage", coverage)
    pruning_settings(method=method, tau=taus[0] if taus else None, coverage=coverages[0] if coverages else None)
    methods = [method] if method else [CLSP] if ks or taus else [ADAPTIVE] if coverages else list(METHODS)
    most = max(num_rows - 1, 1) if num_rows else max(_KS)
    grid = []
    for each in methods:
        named, own = pruning_settings(method=each), set()
        counts = ks or [min(count, most) for count in (_KS if named.traits.has_tau else [ADAPTIVE_K])]
        by_tau = named.traits.has_tau and not coverages
        target, values = ("tau", taus or _TAUS) if by_tau else ("coverage", coverages or _COVERAGES)
        for count, value in product(counts, values):
            own.add(pruning_settings(method=named.scorer or each, k=count, ties=ties, seed=seed, **{target: value}))
        grid += sorted(own, key=lambda settings: (settings.k, settings.tau, settings.coverage))
    return grid


def _as_list(name: str, given: Any) -> list[Any]:
    values = (
        [] if given is None else list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    )
    if given is not None and not values:
        raise InputError(f"The list for {name} is empty. Give at least one value, or leave it out.")
    return values
