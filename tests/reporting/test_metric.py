import hf_clsp
from hf_clsp.reporting import PruningMetric
from tests.support.data import CLASSES, blobs


def test_the_evaluate_metric_agrees_with_the_result_whole_or_in_batches():
    result = hf_clsp.prune(blobs(), k=3, tau=1)
    assert result.metrics["alpha"] > 0

    def inputs(rows):
        batch = result.dataset[rows]
        return {
            "predictions": batch["candidates"],
            "original_candidates": batch["original_candidates"],
            "references": batch["label"],
        }

    metric = PruningMetric()
    assert metric.compute(**inputs(slice(None)), class_names=CLASSES) == result.metrics
    metric.add_batch(**inputs(slice(50)))
    metric.add_batch(**inputs(slice(50, None)))
    assert metric.compute(class_names=CLASSES) == result.metrics
