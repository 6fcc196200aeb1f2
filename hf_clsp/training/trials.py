"""`Trainer.hyperparameter_search`, judged by held-out candidate sets. No true label is read."""

import copy
import math
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from typing import Any

from torch import nn

from hf_clsp.core.errors import InputError, listing
from hf_clsp.core.methods import HELD_OUT_MEASURES
from hf_clsp.runtime.messages import logger
from hf_clsp.training.config import NO_TRUE_LABELS, PartialLabelConfig
from hf_clsp.training.defaults import fill_in_defaults
from hf_clsp.training.loop import DivergedError
from hf_clsp.training.measuring import MeasuredLoop
from hf_clsp.training.settings import check_settings

# From an Optuna trial to fields of the config.
Space = Callable[[Any], dict[str, float]]
# The least and the most that a setting is multiplied by. So every method is searched alike around its own defaults.
_FACTORS = {"learning_rate": (1 / 10, 3), "weight_decay": (1 / 30, 10)}
_OWN_FACTORS, _MOST_NOISE = (1 / 3, 3), 1.0
# These decide which rows are read and how, which happens once for all trials.
_READ_ONCE = (
    *("candidates_column", "input_column", "image_size", "max_length"),
    *("choose_by", "held_out_share", "start_from_beliefs"),
)


class TrialLoop(MeasuredLoop):
    """The side of `PartialLabelTrainer` that tries settings."""

    model: Any
    model_init: Callable[..., nn.Module] | None

    def _suit_settings(self, args: PartialLabelConfig, model: nn.Module) -> None:
        asked = dict(vars(args))
        self.run_size = fill_in_defaults(args, model, len(self._examples), len(self._classes))
        self._left_open = [name for name, value in asked.items() if value is None and not args.is_open(name)]

    def search_ranges(self, fixed: Collection[str] = ()) -> dict[str, tuple[float, float]]:
        """The settings that a search varies by default, but for the `fixed` ones, each with its least and most."""
        factors = _FACTORS | dict.fromkeys(self.args.searched, _OWN_FACTORS)
        ranges = {
            name: (least * value, most * value)
            for name, (least, most) in factors.items()
            if (value := getattr(self.args, name))
        }
        ranges |= {"feature_noise": (0.0, _MOST_NOISE)} if self._examples.reader.kind == "embeddings" else {}
        return {name: span for name, span in ranges.items() if name not in fixed}

    def hyperparameter_search(
        self,
        hp_space: Space | None = None,
        compute_objective: Callable[[dict[str, float]], Any] | None = None,
        n_trials: int = 20,
        direction: str | list[str] = "maximize",
        backend: Any = "optuna",
        *args: Any,
        **kwargs: Any,
    ) -> Any:
        """As in `Trainer`, with Optuna. It maximises the config's `choose_by`, by default over `search_ranges`.

        A `compute_objective` sees only the held-out measures. Without `model_init`, each trial starts from a copy of
        the model. One that diverges counts as failed, which is an error only if all do. Afterwards the trainer has its
        own settings again, and an untrained model.
        """
        if self._held_out is None:
            raise InputError(f"A search needs choose_by in the config. {NO_TRUE_LABELS}")
        if backend not in (None, "optuna"):
            raise InputError(f"A search runs on Optuna, not on {backend!r}. Leave out backend.")
        if compute_objective is None and direction != "maximize":
            raise InputError(f"A higher {self.args.choose_by} is better. Leave out direction.")

        def objective(metrics: dict[str, float]) -> Any:
            allowed = {f"eval_{name}": metrics[f"eval_{name}"] for name in HELD_OUT_MEASURES}
            try:
                return compute_objective(allowed) if compute_objective else allowed[f"eval_{self.args.choose_by}"]
            except KeyError as error:
                raise InputError(f"compute_objective cannot read {error}. {NO_TRUE_LABELS}") from error

        # Every command that trains or predicts imports this module, and few of them search.
        from optuna.samplers import TPESampler

        kwargs.setdefault("sampler", TPESampler(seed=self.args.seed))
        model, model_init, self._settings_before = self.model, self.model_init, dict(vars(self.args))
        self.model_init = model_init or (lambda: copy.deepcopy(model))
        space = hp_space or space_of(self.search_ranges())
        # For each trial, how it diverged, or None.
        self._failures: list[str | None] = []
        try:
            return super().hyperparameter_search(space, objective, n_trials, direction, "optuna", *args, **kwargs)
        finally:
            self.hp_search_backend = None
            self._use_settings({}, model)
            self.model = self.model_wrapped = self.call_model_init()
            self.model_init = model_init
            if self._failures and all(self._failures):
                raise DivergedError(f"Every trial diverged. {self._failures[-1]}")

    @contextmanager
    def _in_trial(self, trial: Any) -> Iterator[None]:
        """Trainer sets a trial's values too late for the method's state, and for the defaults that follow from them."""
        self._failures.append(None)
        values = self.hp_space(trial)
        if odd := [name for name in values if name in _READ_ONCE or not hasattr(self.args, name)]:
            raise InputError(f"A trial cannot set {listing(odd)}. Leave it out of hp_space.")
        self._use_settings(values, self.call_model_init(trial))
        try:
            yield
        except DivergedError as error:
            logger.info(f"A trial diverged. {error}")
            # Optuna takes NaN for a failed trial, and goes on.
            self._failures[-1], self.objective = str(error), math.nan

    def _use_settings(self, values: dict[str, float], model: nn.Module) -> None:
        self.args.__dict__.update(self._settings_before | dict.fromkeys(self._left_open) | values)
        self.run_size = fill_in_defaults(self.args, model, len(self._examples), len(self._classes))
        check_settings(self.args)


def space_of(ranges: dict[str, tuple[float, float]]) -> Space:
    """A range that leaves out 0 is searched on a log scale. Two digits are enough, and can be typed again."""
    return lambda trial: {
        name: float(f"{trial.suggest_float(name, least, most, log=least > 0):.2g}")
        for name, (least, most) in ranges.items()
    }
