"""What the tests of the reader share."""

import json

import hf_clsp
from hf_clsp.dataset.provenance import read_provenance
from hf_clsp.sources.load import load_splits
from hf_clsp.sources.options import SourceOptions
from tests.support.data import written


def read(content, **options):
    """The training split of a CSV text, or of a list of records as JSON Lines."""
    is_text = isinstance(content, str)
    path = written("t.csv", content) if is_text else written("t.jsonl", "\n".join(map(json.dumps, content)))
    return load_splits(path, SourceOptions.of(**options))["train"]


def named_votes(train):
    """Each row's votes as `voter:label=score`, without the parts that are null."""
    names = train.features["candidate_votes"].feature["label"].names

    def spelled(vote):
        voter = "" if vote["voter"] is None else f"{vote['voter']}:"
        return voter + names[vote["label"]] + ("" if vote["score"] is None else f"={vote['score']:.3g}")

    return [" ".join(sorted(map(spelled, votes))) for votes in train["candidate_votes"][:]]


def features_of(train):
    return read_provenance(hf_clsp.embed(train).info.description)["embedding"]["standardised"]
