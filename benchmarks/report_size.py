"""The size of report.html as rows and classes grow, on made-up sets, texts and neighbours.

Usage: python benchmarks/report_size.py
"""

import numpy as np
import pyarrow as pa
from datasets import Value, concatenate_datasets

from hf_clsp.core.candidates import CandidateSets
from hf_clsp.dataset.tables import one_column, sets_column, vectors_column
from hf_clsp.metrics import pruning_metrics
from hf_clsp.pruning.evidence import Evidence
from hf_clsp.pruning.paper_rule import PaperRule
from hf_clsp.pruning.scorer import ScoringInput
from hf_clsp.pruning.settings import pruning_settings
from hf_clsp.reporting.gathering import build_report

SET_SIZE, K = 5, 10


def report_bytes(rows: int, classes: int) -> int:
    """To spare a search, a row's neighbours are the next rows of its class."""
    rng, labels, names = np.random.default_rng(0), np.arange(rows) % classes, [f"class {n}" for n in range(classes)]
    members = np.column_stack([labels, labels ^ 1, rng.integers(classes, size=(rows, SET_SIZE - 2))])
    sets = CandidateSets.from_pairs(np.repeat(np.arange(rows), SET_SIZE), members.ravel(), rows, classes)
    neighbours = ((np.arange(rows)[:, None] + classes * np.arange(1, K + 1)) % rows).astype(np.int32)
    vectors = rng.normal(size=(rows, 8)).astype(np.float32)
    evidence = Evidence.score(PaperRule(), ScoringInput.of_sets(sets, vectors, neighbours))
    ladder = evidence.ladder("keep")
    after = sets.keep(ladder.kept(ladder.within(1)))
    columns = [
        sets_column("original_candidates", sets, names),
        sets_column("candidates", after, names),
        vectors_column("embedding", vectors),
        one_column("text", pa.array(["a few words " * 30] * rows), Value("string")),
    ]
    step = {"settings": pruning_settings(k=K, tau=1).as_dict()}
    facts = {"provenance": {"pruning": step}, "metrics": pruning_metrics(sets, after), "votes": None}
    return len(build_report(concatenate_datasets(columns, axis=1), "default", facts, None, evidence, None).encode())


if __name__ == "__main__":
    for rows, classes in ((1000, 20), (1_000_000, 10_000)):
        print(f"{rows:,} rows, {classes:,} classes: {report_bytes(rows, classes) / 1000:.0f} kB")
