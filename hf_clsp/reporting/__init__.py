"""Present what pruning did."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from hf_clsp.reporting.metric import PruningMetric

__all__ = ["PruningMetric"]


def __getattr__(name: str) -> Any:
    # `evaluate` imports torch and transformers, which pruning ready-made embeddings must not.
    if name == "PruningMetric":
        from hf_clsp.reporting.metric import PruningMetric

        return PruningMetric
    raise AttributeError(f"module 'hf_clsp.reporting' has no attribute {name!r}")
