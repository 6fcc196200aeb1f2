"""The settings that every partial-label method shares."""

from dataclasses import dataclass, field
from typing import Any, ClassVar

from transformers import TrainingArguments
from transformers.trainer_utils import IntervalStrategy, SaveStrategy

from hf_clsp.core.columns import CANDIDATES
from hf_clsp.core.errors import InputError, require_whole_number
from hf_clsp.core.methods import HELD_OUT_MEASURES
from hf_clsp.training.inputs.reader import PLAIN, VIEWS
from hf_clsp.training.settings import ABOVE_ZERO, check_settings, choice, number, setting_name, whole

# `TrainingArguments` needs these for its own checks, before the trainer knows the model.
_STAND_INS = {"optim": "sgd", "per_device_train_batch_size": 128, "per_device_eval_batch_size": 1024}
_SAVE_SHARE = 0.25


@dataclass(frozen=True)
class Run:
    """The size of a run, to which a method's ramps and queues are fitted."""

    epochs: int
    steps_per_epoch: int
    rows: int
    classes: int

    def share(self, share: float, *, at_most: int) -> int:
        """This share of the epochs: at least one, and no more than the published number."""
        return max(1, min(round(share * self.epochs), at_most))


@dataclass
class PartialLabelConfig(TrainingArguments):
    """`TrainingArguments` with defaults for partial-label learning.

    It differs in these: a cosine schedule, no gradient clipping, a checkpoint after each quarter of the run, and a
    private repository where a push makes a new one.
    The optimiser, batch sizes, `learning_rate`, `weight_decay` and `num_train_epochs` are left for the trainer to
    suit to the model and the data, as is a method's own setting where it is None. SGD has momentum 0.9.

    Args:
        candidates_column: The sets to train on. `"original_candidates"` gives those from before pruning.
        input_column: The images or texts, where several columns could be.
        image_size: The side to which images are resized. By default a pretrained model's own, and otherwise the
            images', from 16 up to 64 for `convnet` and 128 for the others.
        max_length: The tokens at which a text is cut.
        weak_view: The augmentation of the view that every method has.
        strong_view: That of the further views, for methods with several.
        feature_noise: Add Gaussian noise to the embeddings in training, in units of each feature's spread.
        start_from_beliefs: Whether a method's label weights start from the resolved beliefs. By default they do on
            resolved data, unless `candidates_column` names other sets.
        choose_by: `"covering_rate"` or `"approximated_accuracy"`. Hold out a tenth of the training rows, and end
            with the epoch that does best on their unpruned sets. `evaluate` then gives both measures of those rows,
            and they are all that `metric_for_best_model` may name. `load_best_model_at_end` turns this on, with
            the approximated accuracy.
        held_out_share: The share of the rows that `choose_by` holds out, in place of a tenth.
        measure_epochs: Measure test and transductive accuracy after each epoch.
        head_learning_rate: The last layer's own rate. For a pretrained model, the default is 20 × `learning_rate`.
        decay_all_parameters: Apply weight decay to biases and normalisation layers too.
        lr_by_epoch: Change the learning rate only between epochs.
        lr_drop_epochs: Divide the rate by 10 at each of these epochs.
        lr_halving_epochs: Halve the rate, smoothly, once in this number of epochs.
    """

    # About how many cross-entropies the method's loss adds up to. SGD's default rate is divided by it.
    loss_scale: ClassVar[float] = 1
    # The method's own settings that a search varies, beside those of every method.
    searched: ClassVar[tuple[str, ...]] = ()

    candidates_column: str = field(default=CANDIDATES, metadata={"help": "The column of candidate sets to train on."})
    input_column: str | None = None
    image_size: int | None = whole(None, 8, 2048)
    max_length: int = whole(256, 4)
    weak_view: str | None = choice(None, VIEWS)
    strong_view: str | None = choice(None, VIEWS)
    choose_by: str | None = choice(None, HELD_OUT_MEASURES)
    held_out_share: float | None = number(None, 0.01, 0.5)
    measure_epochs: bool = False
    head_learning_rate: float | None = number(None)
    decay_all_parameters: bool = False
    lr_by_epoch: bool = False
    lr_drop_epochs: list[int] = field(default_factory=list)
    lr_halving_epochs: float | None = number(None, ABOVE_ZERO)
    feature_noise: float | None = number(None)
    start_from_beliefs: bool | None = None

    learning_rate: float | None = number(None)
    weight_decay: float | None = number(None)
    num_train_epochs: float | None = number(None)
    optim: str | None = None
    optim_args: str | None = None
    lr_scheduler_type: str = "cosine"
    max_grad_norm: float = number(0.0)
    per_device_train_batch_size: int | None = whole(None, 1)
    per_device_eval_batch_size: int | None = whole(None, 1)
    # As in `TrainingArguments`, with types that mypy can see.
    eval_strategy: IntervalStrategy | str = "no"
    save_strategy: SaveStrategy | str = "steps"
    metric_for_best_model: str | None = None
    save_steps: float = _SAVE_SHARE
    dataloader_pin_memory: bool = False
    hub_private_repo: bool | None = True
    # The trainer stops at such a loss.
    logging_nan_inf_filter: bool = False

    def __post_init__(self) -> None:
        check_settings(self)
        for epoch in self.lr_drop_epochs:
            require_whole_number("Each of lr_drop_epochs", epoch, least=0)
        self._choose_on_held_out_rows()
        if self.label_smoothing_factor:
            raise InputError(
                "Each method has its own loss, which has no label smoothing. Leave out label_smoothing_factor."
            )
        if self.train_sampling_strategy not in ("random", "sequential"):
            raise InputError(
                f"train_sampling_strategy must be 'random' or 'sequential', not {self.train_sampling_strategy!r}."
            )
        left_open = {name: value for name, value in _STAND_INS.items() if self.is_open(name)}
        self.__dict__.update(left_open)
        super().__post_init__()
        # Copies, such as those of `dataclasses.replace`, must not take a stand-in for the user's choice.
        self.__dict__.update(dict.fromkeys(left_open))

    def _choose_on_held_out_rows(self) -> None:
        """Whatever Trainer would choose by evaluation goes by the measure `choose_by`."""
        if self.lr_scheduler_type in ("reduce_lr_on_plateau", "greedy"):
            raise InputError("A schedule cannot follow a metric here. Choose another lr_scheduler_type.")
        named = setting_name(self.metric_for_best_model or "").removeprefix("eval_")
        if named and named not in HELD_OUT_MEASURES:
            raise InputError(f"metric_for_best_model cannot be {self.metric_for_best_model!r}. {NO_TRUE_LABELS}")
        if named and self.choose_by not in (None, named):
            raise InputError(f"metric_for_best_model is {named!r} and choose_by is {self.choose_by!r}. Give one.")
        if named or self.load_best_model_at_end or self.save_strategy == "best":
            # On few rows the covering rate stands still for epochs while the model learns, and would stop it early.
            self.choose_by = named or self.choose_by or "approximated_accuracy"
            self._evaluate_and_save_together()
        if self.choose_by and self.eval_strategy != "no":
            self.metric_for_best_model = self.choose_by
        if self.choose_by and self.greater_is_better is False:
            raise InputError(f"A higher {self.choose_by} is better. Leave out greater_is_better.")

    def _evaluate_and_save_together(self) -> None:
        """Whichever of the two was left open follows the other, or else both happen after each epoch."""
        is_saving_open = self.save_strategy == "steps" and self.save_steps == _SAVE_SHARE
        if self.eval_strategy == "no":
            saves_by_steps = self.save_strategy == "steps" and not is_saving_open
            self.eval_steps: float | None = self.eval_steps or (self.save_steps if saves_by_steps else None)
            self.eval_strategy = "steps" if self.eval_steps else "epoch"
        if is_saving_open or self.save_strategy == "no":
            self.save_strategy = "steps" if self.eval_strategy == "steps" else "epoch"
            self.save_steps = self.eval_steps or self.logging_steps

    @property
    def train_batch_size(self) -> int:
        """As in `TrainingArguments`; 128 until it is set or a trainer has filled it in."""
        return 128 if self.is_open("per_device_train_batch_size") else super().train_batch_size

    @property
    def eval_batch_size(self) -> int:
        """As in `TrainingArguments`; 1,024 until it is set or a trainer has filled it in."""
        return 1024 if self.is_open("per_device_eval_batch_size") else super().eval_batch_size

    def is_open(self, name: str) -> bool:
        """Whether a setting was left for the trainer to fill in."""
        return getattr(self, name) is None

    def suited_to(self, run: Run) -> dict[str, Any]:
        """Values for the method's own settings that are None."""
        return {}


@dataclass
class OneViewConfig(PartialLabelConfig):
    """The settings of a method that needs one view only.

    Args:
        consistency: Average the loss over a weak and a strong view. Label weights follow the weak one.
    """

    consistency: bool = False

    def suited_to(self, run: Run) -> dict[str, Any]:
        """The plain view, or with `consistency` a crop and a flip."""
        return {"weak_view": "crop-flip" if self.consistency else PLAIN}


@dataclass
class ColourViewsConfig(PartialLabelConfig):
    """The settings of a method that was published with PiCO's views, which a short run is too short to learn from."""

    def suited_to(self, run: Run) -> dict[str, Any]:
        """PiCO's views from 100 epochs on, and milder ones below that."""
        return (
            {"weak_view": "colour", "strong_view": "randaugment"} if run.epochs >= 100 else {"weak_view": "crop-flip"}
        )


def method_of(config_class: type[PartialLabelConfig]) -> str:
    """The method's name as checkpoints spell it: `Pico` for `PicoConfig`."""
    return config_class.__name__.removesuffix("Config")


NO_TRUE_LABELS = (
    "No model is chosen by the evaluation data, because that could use true labels. Use 'covering_rate' or "
    "'approximated_accuracy', which are measured on held-out training rows."
)
