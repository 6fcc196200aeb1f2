"""One file per method: its loss as a pure function, its config and its trainer."""

from hf_clsp.core.errors import InputError, listing
from hf_clsp.training.methods.cc import CcTrainer
from hf_clsp.training.methods.proden import ProdenTrainer
from hf_clsp.training.trainer import PartialLabelTrainer

TRAINERS: dict[str, type[PartialLabelTrainer]] = {
    "cc": CcTrainer,
    "proden": ProdenTrainer,
}


def find_trainer(method: str) -> type[PartialLabelTrainer]:
    if method.lower() not in TRAINERS:
        raise InputError(f"Unknown training method {method!r}. Choose from {listing(TRAINERS, most=len(TRAINERS))}.")
    return TRAINERS[method.lower()]
