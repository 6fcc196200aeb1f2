"""Label accuracy of `resolve` beside its peers, and what `prune` does on the same votes. All with the defaults.

Usage: python benchmarks/resolving.py DATA [PART ...]. The parts are six, real, simulated and bare.
The peers are no dependencies of hf_clsp: pip install crowd-kit cleanlab
"""

import sys
import warnings
from collections.abc import Iterable
from importlib import import_module
from pathlib import Path

import numpy as np
import pandas as pd
from datasets import Dataset
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import KFold
from vote_cases import Case, other_real_sets, simulated_sets, six_sets, votes_of

import hf_clsp
from hf_clsp.core.vectors import normalise
from hf_clsp.core.votes import NO_VOTER
from hf_clsp.dataset.tables import read_embeddings, read_labels, read_sets
from hf_clsp.resolving.majority import first_choices, majority_labels

# The peer gets the best of these for each set, by the true labels.
CROWDLAB_PENALTIES = (1, 10)


def vote_table(train: Dataset) -> pd.DataFrame:
    """Votes without a name are told apart by their place in the row."""
    votes = first_choices(votes_of(train))
    places = np.arange(len(votes)) - np.searchsorted(votes.rows, votes.rows)
    workers = np.where(votes.voters == NO_VOTER, places, votes.voters)
    table = pd.DataFrame({"task": votes.rows, "worker": workers, "label": votes.labels})
    return table.drop_duplicates(["task", "worker"])


def dawid_skene(train: Dataset) -> np.ndarray:
    model = import_module("crowdkit.aggregation").DawidSkene(n_iter=100)
    return model.fit_predict(vote_table(train)).sort_index().to_numpy()


def crowdlab(train: Dataset, penalty: float) -> np.ndarray:
    """On five-fold logistic regression of the majority's labels."""
    votes, vectors = votes_of(train), normalise(read_embeddings(train)[:])
    vectors = (vectors - vectors.mean(axis=0)) / np.maximum(vectors.std(axis=0), vectors.std(axis=0).mean() / 4)
    vectors, majority = normalise(vectors), majority_labels(votes)
    probabilities = np.zeros((len(train), votes.num_classes))
    for known, hidden in KFold(5, shuffle=True, random_state=1).split(vectors):
        model = LogisticRegression(C=penalty, max_iter=100).fit(vectors[known], majority[known])
        probabilities[np.ix_(hidden, model.classes_)] = model.predict_proba(vectors[hidden])
    table = vote_table(train).pivot(index="task", columns="worker", values="label")
    found = import_module("cleanlab.multiannotator").get_label_quality_multiannotator(
        table, probabilities, return_detailed_quality=False, return_annotator_stats=False, verbose=False
    )
    return found["label_quality"]["consensus_label"].to_numpy()


def compare(cases: Iterable[Case]) -> None:
    print("| Data | Truth in no vote | Majority | Dawid-Skene | CROWDLAB | `resolve` | Over the best peer | β | α |")
    for name, train in cases:
        truth, has_features = read_labels(train), "embedding" in train.column_names
        has_several = vote_table(train)["task"].duplicated().any()
        peers = [np.mean(majority_labels(votes_of(train)) == truth), np.nan, np.nan]
        if has_several:
            peers[1] = np.mean(dawid_skene(train) == truth)
        if has_several and has_features:
            peers[2] = max(np.mean(crowdlab(train, penalty) == truth) for penalty in CROWDLAB_PENALTIES)
        ours, missing = (
            hf_clsp.resolve(train).metrics["accuracy"],
            1 - read_sets(train, "candidates").holds(truth).mean(),
        )
        cells = ["" if np.isnan(share) else f"{100 * share:.1f}" for share in (missing, *peers, ours)]
        cells.append(f"{100 * (ours - np.nanmax(peers)):+.1f}")
        pruned = hf_clsp.prune(train).metrics if has_features else None
        has_extra = pruned and pruned["mean_candidates_before"] > 1
        cells += [f"{pruned['beta']:.2f}", f"{pruned['alpha']:.1%}"] if pruned and has_extra else ["", ""]
        print(f"| {name} | {' | '.join(cells)} |", flush=True)


def bare_sets(data: Path) -> None:
    for name in ("lost", "MSRCv2", "FG-NET"):
        loaded = hf_clsp.embed(hf_clsp.load(data / f"mat/{name}.mat"))
        pruned = hf_clsp.prune(loaded, coverage=1, ties="exact").metrics
        best, ours = 1 - pruned["alpha"] - pruned["missing_before"], hf_clsp.resolve(loaded).metrics["accuracy"]
        print(f"{name}: resolve {ours:.1%}, the adaptive method's best belief {best:.1%}", flush=True)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    parts = {"six": six_sets, "real": other_real_sets, "simulated": simulated_sets}
    for part in sys.argv[2:] or [*parts, "bare"]:
        if part == "bare":
            bare_sets(Path(sys.argv[1]))
        else:
            compare(parts[part](Path(sys.argv[1])))
