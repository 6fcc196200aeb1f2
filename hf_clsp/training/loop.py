"""Bind a method's hooks to Trainer's loop: batches, the optimiser, several processes and checkpoints."""

import contextlib
import math
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import torch
from accelerate.utils import broadcast
from torch import Tensor, nn
from torch.optim.lr_scheduler import LambdaLR

from hf_clsp.core.errors import InputError, cause
from hf_clsp.training.callbacks import restore_patience
from hf_clsp.training.checkpoints import Tensors, check_state, load_state, save_state, snapshot
from hf_clsp.training.config import PartialLabelConfig, method_of
from hf_clsp.training.data import Batch
from hf_clsp.training.hooks import MethodHooks
from hf_clsp.training.models.common import last_layer
from hf_clsp.training.models.plain import PlainModel
from hf_clsp.training.models.pretrained import saved_weights

# From the number of steps taken to a factor on the learning rate.
Schedule = Callable[[int], float]


class MethodLoop(MethodHooks):
    """The side of `PartialLabelTrainer` that `Trainer` sees."""

    # A loss is a batch mean, which Trainer must divide by the accumulation steps.
    loss_is_scaled_for_ga = False
    # The user's `compute_loss_func`.
    _loss_function: Callable[..., Tensor] | None

    def _set_up_method(self) -> None:
        # Another seed than the model's, or a second network would start as its twin.
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(self.args.seed + 1)
            self.auxiliary = nn.ModuleDict(self.auxiliary_modules()).to(self.args.device).train()
        self._auxiliary_parameters = [parameter for parameter in self.auxiliary.parameters() if parameter.requires_grad]
        if self.optimizer is not None and self._auxiliary_parameters:
            raise InputError(
                f"{type(self).__name__} trains networks of its own, which a ready-made optimiser lacks. "
                "Give optimizer_cls_and_kwargs= in place of optimizers=."
            )
        self._unfinished_batches: list[Batch] = []
        self._start_afresh()
        if self._loss_function is not None and (self.method_state or self.auxiliary):
            raise InputError(
                f"{type(self).__name__} updates its state in its own loss, so compute_loss_func cannot replace that. "
                "Give the function to PartialLabelTrainer, or write a subclass with your own batch_loss."
            )
        if self.args.start_from_beliefs and not self._used_beliefs:
            raise InputError(f"{type(self).__name__} keeps no label weights. Leave out start_from_beliefs.")

    def _start_afresh(self) -> None:
        self.method_state = {name: tensor.to(self.args.device) for name, tensor in self.initial_state().items()}
        # The weights of the best epoch so far, where one is being chosen.
        self._chosen: Tensors = {}
        # Whether the model already holds any offset.
        self._is_final = False
        self._watch = DivergenceWatch(self.args.learning_rate)

    # A step.

    def compute_loss(
        self, model: nn.Module, inputs: Batch, return_outputs: bool = False, num_items_in_batch: Any = None
    ) -> Any:
        """The method's `batch_loss`, which is the one to override. A loss that is not finite stops the run."""
        if self.args.feature_noise:
            inputs = inputs | {"inputs": self._examples.reader.with_noise(inputs["inputs"], self.args.feature_noise)}
        if self._loss_function is None:
            loss = self.batch_loss(model, inputs)
        else:
            outputs, mask = model(**self.weak_view(inputs)), inputs["candidates"].float()
            loss = self._loss_function(outputs, mask, num_items_in_batch=len(mask))
        # A last batch of a few rows would otherwise take a full step, which can undo what the epoch has learnt.
        if (share := 2 * len(inputs["rows"]) / min(self.args.train_batch_size, len(self._examples))) < 1:
            loss = loss * share
        # All processes must stop together, or the others would wait for this one.
        checked = self.accelerator.reduce(loss.detach(), "sum") if self.args.world_size > 1 else loss.detach()
        self._watch.note(checked, self.state.global_step + 1)
        self._unfinished_batches.append(inputs)
        return (loss, model(**inputs["inputs"])) if return_outputs else loss

    def training_step(self, *args: Any, **kwargs: Any) -> Tensor:
        """As in `Trainer`, and the auxiliary networks' gradients are averaged over the processes too."""
        loss = super().training_step(*args, **kwargs)
        if self._auxiliary_parameters and self.args.world_size > 1 and self.accelerator.sync_gradients:
            self._average_auxiliary_gradients()
        return loss

    def _average_auxiliary_gradients(self) -> None:
        """`DistributedDataParallel` wraps the model alone."""
        gradients = [parameter.grad for parameter in self._auxiliary_parameters if parameter.grad is not None]
        if gradients:
            means = self.accelerator.reduce(torch.cat([gradient.flatten() for gradient in gradients]), "mean")
            for gradient, mean in zip(gradients, means.split([each.numel() for each in gradients]), strict=True):
                gradient.copy_(mean.view_as(gradient))

    @torch.no_grad()
    def _finish_step(self) -> None:
        for parameter in self._auxiliary_parameters:
            parameter.grad = None
        batches, self._unfinished_batches = self._unfinished_batches, []
        for batch in batches:
            self.after_step(batch)

    def _is_logged_step(self) -> bool:
        step, strategy = self.state.global_step + 1, self.args.logging_strategy
        return strategy == "epoch" or (strategy == "steps" and (step == 1 or not step % self.state.logging_steps))

    # The optimiser.

    def get_decay_parameter_names(self, model: nn.Module) -> list[str]:
        """As in `Trainer`, or every parameter with `decay_all_parameters`."""
        if self.args.decay_all_parameters:
            return [name for name, _ in model.named_parameters()]
        return super().get_decay_parameter_names(model)

    def create_optimizer(self, *args: Any, **kwargs: Any) -> torch.optim.Optimizer:
        """As in `Trainer`, with groups of their own for `head_learning_rate` and for the auxiliary networks."""
        if self.optimizer is not None:
            return self.optimizer
        optimiser = super().create_optimizer(*args, **kwargs)
        if self.args.head_learning_rate is not None:
            head = set(last_layer(self.model).parameters())
            for group in list(optimiser.param_groups):
                moved = [parameter for parameter in group["params"] if parameter in head]
                group["params"] = [parameter for parameter in group["params"] if parameter not in head]
                optimiser.add_param_group(group | {"params": moved, "lr": self.args.head_learning_rate})
        if self._auxiliary_parameters:
            settings = {"weight_decay": self.args.weight_decay} | self._auxiliary_optimiser_settings()
            optimiser.add_param_group({"params": self._auxiliary_parameters} | settings)
        return optimiser

    def create_scheduler(self, num_training_steps: int, optimizer: Any = None) -> Any:
        """As in `Trainer`, under the config's `lr_by_epoch`, `lr_drop_epochs` and `lr_halving_epochs`."""
        if self.lr_scheduler is not None:
            return self.lr_scheduler
        per_epoch = self.run_size.steps_per_epoch
        restart = self._restart_epoch() * per_epoch
        scheduler = super().create_scheduler(num_training_steps - restart, optimizer)
        if isinstance(scheduler, LambdaLR):
            scheduler.lr_lambdas = [with_epoch_rules(f, self.args, per_epoch, restart) for f in scheduler.lr_lambdas]
        return scheduler

    # The model as it predicts.

    def _share_buffers(self) -> None:
        """Give every process the first one's batch-norm statistics, which are those that get saved."""
        if self.args.world_size > 1:
            broadcast([buffer for buffer in self.model.buffers() if buffer.is_floating_point()])

    @contextlib.contextmanager
    def _adjusted(self) -> Iterator[None]:
        """Fold the method's offset, if it has one, into the last layer's bias for the time being."""
        if self._is_final or (offset := self._logit_offset()) is None:
            yield
            return
        bias = last_layer(self.model).bias.data
        unadjusted, self._is_final = bias.clone(), True
        bias -= offset
        try:
            yield
        finally:
            bias.copy_(unadjusted)
            self._is_final = False

    def _finalise_model(self) -> None:
        self._watch.require_finite_model(self.model, self.state.global_step)
        self._share_buffers()
        if self._chosen:
            self.model.load_state_dict(self._chosen)
        elif (offset := self._logit_offset()) is not None:
            last_layer(self.model).bias.data -= offset
        self._is_final = True

    # Checkpoints.

    def save_model(self, *args: Any, **kwargs: Any) -> None:
        """As in `Trainer`, but a model whose loss or weights are not finite is refused."""
        self._watch.require_finite_model(self.model, self.state.global_step)
        super().save_model(*args, **kwargs)

    def _write_model(self, folder: Path, write: Callable[[Tensors | None], None], weights: Tensors | None) -> None:
        with self._adjusted():
            # Trainer would put the wrapper's name before each of a plain network's weights.
            write({} if isinstance(self.model, PlainModel) else weights)
            if isinstance(self.model, PlainModel) and self.args.should_save:
                self.model.save_pretrained(folder)

    def _write_method_state(self, checkpoint: Path) -> None:
        if self.args.should_save:
            unadjusted = {} if self._logit_offset() is None else {"bias": last_layer(self.model).bias.data}
            groups = {"auxiliary": snapshot(self.auxiliary), "chosen": self._chosen, "unadjusted": unadjusted}
            save_state(checkpoint, self.method_state, groups, *self._identity())

    def _resume(self, checkpoint: Path, load_weights: Callable[[], None]) -> None:
        check_state(checkpoint, *self._identity())
        self.method_state, groups = load_state(checkpoint, self.args.device)
        try:
            self._load_weights(checkpoint, load_weights)
            self.auxiliary.load_state_dict(groups["auxiliary"])
        except RuntimeError as error:
            raise InputError(
                f"{checkpoint} holds another model ({cause(error)}). Resume with the model that it was trained with."
            ) from error
        if groups["unadjusted"]:
            last_layer(self.model).bias.data.copy_(groups["unadjusted"]["bias"])
        self._chosen, self._is_final = groups["chosen"], False
        restore_patience(self.callback_handler.callbacks, checkpoint)

    def _end_with(self, checkpoint: Path, load_weights: Callable[[], None]) -> None:
        self._load_weights(checkpoint, load_weights)
        # A saved model holds its offset already.
        self._chosen, self._is_final = snapshot(self.model), True

    def _load_weights(self, checkpoint: Path, load_weights: Callable[[], None]) -> None:
        if isinstance(self.model, PlainModel):
            self.model.load_weights(checkpoint)
        elif type(self.model).__module__.startswith("transformers."):
            # transformers stores its own models' weights under older names, which Trainer would silently skip.
            self.model.load_state_dict(saved_weights(type(self.model), checkpoint))
        else:
            load_weights()

    def _identity(self) -> tuple[str, str]:
        return method_of(self.config_class), self._targets.digest()


def losses_per_reading(device: torch.device) -> int:
    """To read a loss, the host must wait until a GPU has done all its work."""
    return 1 if device.type == "cpu" else 100


class DivergedError(InputError):
    """A search goes on after it."""


class DivergenceWatch:
    """Stops a run whose loss or weights are no longer finite. It reads many losses at once."""

    def __init__(self, learning_rate: float) -> None:
        self._advice = f"Try a learning rate below {learning_rate:g}."
        self._unread: list[tuple[int, Tensor]] = []

    def note(self, loss: Tensor, step: int) -> None:
        self._unread.append((step, loss))
        if len(self._unread) >= losses_per_reading(loss.device):
            self.require_finite_losses()

    def require_finite_losses(self) -> None:
        """Once it has failed it fails again, so a ruined model cannot be saved afterwards."""
        if not self._unread:
            return
        steps, losses = zip(*self._unread, strict=True)
        for step, loss in zip(steps, torch.stack(losses).flatten().tolist(), strict=True):
            if not math.isfinite(loss):
                raise DivergedError(f"The loss became {loss} at step {step}. {self._advice}")
        self._unread.clear()

    def require_finite_model(self, model: nn.Module, step: int) -> None:
        """No loss has yet shown what the last step did to the weights."""
        self.require_finite_losses()
        are_finite = [weights.isfinite().all() for weights in model.parameters() if weights.requires_grad]
        if are_finite and not torch.stack(are_finite).all():
            raise DivergedError(f"The weights are not finite after step {step}. {self._advice}")


def with_epoch_rules(schedule: Schedule, args: PartialLabelConfig, steps_per_epoch: int, restart: int) -> Schedule:
    """The published recipes' schedules, laid over Trainer's own. The schedule begins again at step `restart`."""

    def factor(step: int) -> float:
        step -= restart if step >= restart else 0
        step -= step % steps_per_epoch if args.lr_by_epoch else 0
        epoch = step / steps_per_epoch
        halvings = epoch / args.lr_halving_epochs if args.lr_halving_epochs else 0
        return schedule(step) * 0.1 ** sum(epoch >= drop for drop in args.lr_drop_epochs) * 0.5**halvings

    return factor
