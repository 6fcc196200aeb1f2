"""The pruning methods by name: their defaults, and the words for them. Nothing here imports a scorer."""

from dataclasses import dataclass

CLSP, ADAPTIVE = METHODS = ("clsp", "adaptive")
# The paper's setting for real candidate sets.
DEFAULT_K, DEFAULT_TAU = 5, 0.1
ADAPTIVE_K = 30


@dataclass(frozen=True)
class PruningMethod:
    # To follow "pruned with".
    title: str
    # What the mean score of the removed labels is, as the title of a chart.
    mean_score_title: str
    # What the scores come from, for a card.
    basis: str
    # None is `ADAPTIVE_K`, or less where there are too few rows.
    default_k: int | None = None
    # A method with a τ removes a share of every set, so its β moves in jumps.
    default_tau: float | None = None

    @property
    def has_tau(self) -> bool:
        return self.default_tau is not None


_OURS = {
    CLSP: PruningMethod(
        "CLSP",
        "Mean share of neighbours that hold a removed label",
        "Each row lost the labels that most of its neighbours lack.",
        DEFAULT_K,
        DEFAULT_TAU,
    ),
    ADAPTIVE: PruningMethod(
        "the adaptive method",
        "Mean belief in the removed labels",
        "The least likely labels of the whole dataset were removed, never a row's best. The beliefs come from the "
        "sets, the embeddings and, where the data has them, the votes and the answers of a review.",
    ),
}


def pruning_method(name: str) -> PruningMethod:
    """Any other name is that of a user's scorer, as `module:Class`."""
    return _OURS.get(name) or PruningMethod(
        f"the scorer {name}", "Mean score of the removed labels", "That scorer is the author's own code."
    )
