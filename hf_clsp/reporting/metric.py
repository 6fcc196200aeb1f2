"""The pruning metrics, wrapped for the `evaluate` library."""

from collections.abc import Sequence
from typing import Any

import evaluate
from datasets import Features, List, Value

from hf_clsp.core.wording import CLSP_CITATION
from hf_clsp.metrics import pruning_metrics


class PruningMetric(evaluate.Metric):
    """α, β, F1, F0.5, set sizes and loss by class, through `compute` or `add_batch`."""

    def _info(self) -> evaluate.MetricInfo:
        return evaluate.MetricInfo(
            description="What pruning removed from candidate label sets, and how many true labels that cost.",
            citation=CLSP_CITATION,
            inputs_description=(
                "predictions: the pruned sets, as lists of class numbers.\n"
                "original_candidates: the sets before pruning.\n"
                "references: the true labels, with -1 where unknown.\n"
                "class_names: optional names for `loss_by_class`, given to `compute`.\n"
            ),
            features=Features(
                {
                    "predictions": List(Value("int64")),
                    "original_candidates": List(Value("int64")),
                    "references": Value("int64"),
                }
            ),
        )

    def _compute(
        self,
        predictions: list[list[int]],
        original_candidates: list[list[int]],
        references: list[int | None],
        class_names: Sequence[str] | None = None,
    ) -> dict[str, Any]:
        return pruning_metrics(original_candidates, predictions, references, class_names)
