"""Prune candidate sets or resolve votes to one label, train on the result, and share it on the Hugging Face Hub."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from hf_clsp._version import __version__
from hf_clsp.core.errors import InputError
from hf_clsp.runtime import messages  # noqa: F401 (a user may set up the logger right after the import)

if TYPE_CHECKING:
    from hf_clsp.answers.audit import draw_audit, read_audit
    from hf_clsp.answers.carry import carry_answers
    from hf_clsp.answers.review import draw_review, read_review
    from hf_clsp.api.prune import PruningResult, prune
    from hf_clsp.api.pruner import Pruner
    from hf_clsp.api.resolve import ResolvingResult, resolve
    from hf_clsp.api.simulate import simulate
    from hf_clsp.core.entries import Scores
    from hf_clsp.embedding.embed import embed
    from hf_clsp.embedding.embedder import Embedder
    from hf_clsp.embedding.train_encoder import train_encoder
    from hf_clsp.experiments.benchmark import build_benchmark
    from hf_clsp.experiments.compare import compare
    from hf_clsp.experiments.sweep import sweep
    from hf_clsp.exporting.export import export
    from hf_clsp.exporting.export_model import export_model
    from hf_clsp.pruning.scorer import Scorer, ScoringInput
    from hf_clsp.publishing.push import push
    from hf_clsp.publishing.save import save
    from hf_clsp.reporting.explanation import Explanation
    from hf_clsp.reporting.resolution import LabelExplanation
    from hf_clsp.resolving.voters import Voter
    from hf_clsp.sources.load import load
    from hf_clsp.training.predict import predict
    from hf_clsp.training.train import train
    from hf_clsp.voting.vote import vote

__all__ = [
    "Embedder",
    "Explanation",
    "InputError",
    "LabelExplanation",
    "Pruner",
    "PruningResult",
    "ResolvingResult",
    "Scorer",
    "Scores",
    "ScoringInput",
    "Voter",
    "__version__",
    "build_benchmark",
    "carry_answers",
    "compare",
    "draw_audit",
    "draw_review",
    "embed",
    "export",
    "export_model",
    "load",
    "predict",
    "prune",
    "push",
    "read_audit",
    "read_review",
    "resolve",
    "save",
    "simulate",
    "sweep",
    "train",
    "train_encoder",
    "vote",
]

# Imported on first use, so that `import hf_clsp` and `hf-clsp --help` load nothing heavy.
_MODULE_OF = {
    "Embedder": "embedding.embedder",
    "Explanation": "reporting.explanation",
    "LabelExplanation": "reporting.resolution",
    "Pruner": "api.pruner",
    "PruningResult": "api.prune",
    "ResolvingResult": "api.resolve",
    "Scorer": "pruning.scorer",
    "Scores": "core.entries",
    "ScoringInput": "pruning.scorer",
    "Voter": "resolving.voters",
    "build_benchmark": "experiments.benchmark",
    "carry_answers": "answers.carry",
    "compare": "experiments.compare",
    "draw_audit": "answers.audit",
    "draw_review": "answers.review",
    "embed": "embedding.embed",
    "export": "exporting.export",
    "export_model": "exporting.export_model",
    "load": "sources.load",
    "predict": "training.predict",
    "prune": "api.prune",
    "push": "publishing.push",
    "read_audit": "answers.audit",
    "read_review": "answers.review",
    "resolve": "api.resolve",
    "save": "publishing.save",
    "simulate": "api.simulate",
    "sweep": "experiments.sweep",
    "train": "training.train",
    "train_encoder": "embedding.train_encoder",
    "vote": "voting.vote",
}
_PUBLIC_MODULES = ("metrics", "reporting", "theory", "training")


def __getattr__(name: str) -> Any:
    if name in _MODULE_OF:
        return getattr(import_module(f"hf_clsp.{_MODULE_OF[name]}"), name)
    if name in _PUBLIC_MODULES:
        return import_module(f"hf_clsp.{name}")
    raise AttributeError(f"module 'hf_clsp' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted([*__all__, *_PUBLIC_MODULES])
