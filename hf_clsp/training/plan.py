"""A method, a model and settings, checked before any data is read."""

import copy
import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self, TypeAlias

import torch
from accelerate import PartialState
from torch import nn

from hf_clsp.core.errors import InputError, cause, listing, option, require_seed, require_whole_number
from hf_clsp.core.methods import AUTO, DEFAULT_METHOD, RESOLVED
from hf_clsp.training.config import PartialLabelConfig
from hf_clsp.training.methods import find_trainer
from hf_clsp.training.models.common import Kind
from hf_clsp.training.models.names import check_model_name, kind_of
from hf_clsp.training.recipes import BATCH_SIZE, EPOCHS, named_settings, overlaid, read_recipe
from hf_clsp.training.record import method_name
from hf_clsp.training.settings import typed_settings
from hf_clsp.training.trainer import PartialLabelTrainer

Method: TypeAlias = str | type[PartialLabelTrainer]

# Settings that a flag of their own decides.
_FLAG_OF = {"output_dir": "out", "push_to_hub": "push-to-hub", "seed": "seed", "candidates_column": "candidates-column"}
_QUIET = {"logging_strategy": "no", "disable_tqdm": True}


@dataclass(frozen=True)
class Plan:
    trainer_class: type[PartialLabelTrainer]
    model: str | nn.Module
    kind: Kind
    settings: dict[str, Any]
    # Whether the user left these to us. The defaults are others on resolved data.
    has_default_method: bool = False
    has_default_model: bool = False

    @property
    def method(self) -> str:
        return method_name(self.trainer_class)

    @property
    def has_users_code(self) -> bool:
        return not (isinstance(self.model, str) and self.trainer_class.__module__.startswith("hf_clsp."))

    def with_resolved_method(self) -> Self:
        return replace(self, trainer_class=find_trainer(RESOLVED)) if self.has_default_method else self

    def with_resolved_model(self) -> Self:
        return replace(self, model=AUTO) if self.has_default_model else self

    def fresh_model(self) -> str | nn.Module:
        """The user's own object is never trained, so every run starts from the same weights."""
        return copy.deepcopy(self.model)

    def config(self, **defaults: Any) -> PartialLabelConfig:
        """`defaults` hold where the user's settings are silent."""
        settings: dict[str, Any] = _QUIET | defaults | self.settings
        # TrainingArguments allows bf16 on a CPU only when told that it is on one.
        on_cpu: dict[str, Any] = (
            {"use_cpu": True} if settings.get("bf16") and not torch.accelerator.is_available() else {}
        )
        try:
            return self.trainer_class.config_class(**on_cpu | settings)
        except InputError:
            raise
        except (TypeError, ValueError) as error:
            raise InputError(f"The settings cannot be used: {cause(error)}.") from error


def plan_training(
    *,
    method: Method | None = None,
    model: str | Path | nn.Module | None = None,
    epochs: int | None = None,
    seed: int = 0,
    recipe: str | Path | None = None,
    settings: Mapping[str, Any] | None = None,
    beside: Collection[str] = (),
) -> Plan:
    """Arguments come before `settings`, and those before the recipe. `beside` are the other methods of a comparison."""
    base = {} if recipe is None else read_recipe(Path(recipe).expanduser())
    recipes_method, recipes_model = base.pop("method", None), base.pop("model", None)
    named_method = recipes_method if method is None else method
    trainer_class = find_trainer("proden" if named_method is None else named_method)
    if recipes_method and not issubclass(trainer_class, find_trainer(recipes_method)):
        raise InputError(
            f"{recipe} is a recipe for {recipes_method}. Leave out {option('method')}, or choose another recipe."
        )

    names = [method_name(trainer_class), *[RESOLVED, DEFAULT_METHOD] * (named_method is None)]
    own = named_settings({name: value for name, value in (settings or {}).items() if "." not in str(name)})
    if epochs is not None:
        own[EPOCHS] = require_whole_number("The number of epochs", epochs, least=1)
    own |= _addressed_to(names, beside, settings or {})
    if taken := next((name for name in _FLAG_OF if name in base | own), None):
        raise InputError(f"{taken} cannot be given as a setting. Give --{_FLAG_OF[taken]} instead.")
    advice = " To give a setting to one method only, write it as METHOD.NAME." if len(beside) > 1 else ""
    base, own = (
        _per_process(typed_settings(trainer_class.config_class, each, {BATCH_SIZE: int}, advice))
        for each in (base, own)
    )
    chosen = overlaid(base, own) | {"seed": require_seed(seed)}

    named_model = (recipes_model and str(recipes_model)) if model is None else model
    found = "linear" if named_model is None else named_model
    found = found if isinstance(found, nn.Module) else check_model_name(found)
    plan = Plan(trainer_class, found, kind_of(found), chosen, named_method is None, named_model is None)
    if plan.config().num_train_epochs == 0:
        raise InputError("The number of epochs must be above 0.")
    return plan


def _addressed_to(names: list[str], beside: Collection[str], settings: Mapping[str, Any]) -> dict[str, Any]:
    """The settings written as `METHOD.NAME` for this method. `METHOD` may also be the name of a trainer's class."""
    own = {}
    for written, value in settings.items():
        address, dot, name = str(written).rpartition(".")
        method = address.rpartition(":")[2].strip().lower()
        method = method.removesuffix("trainer") or method
        if dot and method not in (known := dict.fromkeys([*names, *beside])):
            raise InputError(
                f"The setting {written!r} is for the method {method!r}, but only {listing(known)} will run."
            )
        if dot and method in names:
            own[name] = value
    return named_settings(own)


def _per_process(settings: dict[str, Any]) -> dict[str, Any]:
    """`batch_size` is that of all processes together, so a recipe means the same on any number of them."""
    if BATCH_SIZE not in settings:
        return settings
    total = require_whole_number("The batch size", settings.pop(BATCH_SIZE), least=1)
    return {"per_device_train_batch_size": math.ceil(total / PartialState().num_processes)} | settings
