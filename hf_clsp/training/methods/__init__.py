"""One file per method: its loss as a pure function, its config and its trainer."""

from importlib import import_module

from hf_clsp.core.errors import InputError, listing
from hf_clsp.core.methods import RESOLVED, TRAINING_METHODS
from hf_clsp.core.plugins import import_class, names_a_class
from hf_clsp.training.trainer import PartialLabelTrainer


def find_trainer(method: str | type[PartialLabelTrainer]) -> type[PartialLabelTrainer]:
    """By its name, or as `module:Class`."""
    if isinstance(found := import_class(str(method)) if names_a_class(method) else method, type):
        if not issubclass(found, PartialLabelTrainer):
            raise InputError(f"{found.__name__} is not a training method. Make it a subclass of PartialLabelTrainer.")
        return found
    if (name := str(method).strip().lower()) not in (known := (*TRAINING_METHODS, RESOLVED)):
        raise InputError(
            f"Unknown training method {method!r}. Choose from {listing(known, most=len(known))}, or name your own "
            "trainer as module:Class."
        )
    return getattr(import_module(f"{__name__}.{name}"), f"{name.capitalize()}Trainer")
