import numpy as np
import pytest
import torch
from datasets import ClassLabel, Dataset
from transformers import AutoModel, TrainingArguments

import hf_clsp
from hf_clsp import InputError
from hf_clsp.training import (
    CcConfig,
    CcTrainer,
    EmbeddingClassifier,
    IdgpTrainer,
    PartialLabelTrainer,
    PicoTrainer,
    ProdenConfig,
    ProdenTrainer,
    RecordsTrainer,
    SolarTrainer,
    cc_loss,
)
from tests.support.data import CLASSES, blobs, typed_dataset, vectors_of
from tests.support.training import TRAINERS, everything, make, picture_sets, trained

RIGHT_AND_WRONG = blobs(64), blobs(64).map(lambda row: {"label": (row["label"] + 1) % 4})


@pytest.mark.parametrize("model", ["linear", "mlp"])
@pytest.mark.parametrize("trainer_class", TRAINERS)
def test_each_method_learns_and_its_model_loads_again(trainer_class, model):
    test = blobs(100, seed=1, with_sets=False)
    trainer = trained(trainer_class, model, eval_dataset=test, num_train_epochs=12)
    assert trainer.evaluate()["eval_accuracy"] > 0.9
    assert trainer.transductive_accuracy() > 0.9

    trainer.save_model("saved")
    expected = trainer.predict(test.remove_columns("label")).predictions
    for loader in (EmbeddingClassifier, AutoModel):
        loaded = loader.from_pretrained("saved")
        assert loaded(embedding=torch.tensor(vectors_of(test))).logits.detach().numpy() == pytest.approx(
            expected, abs=1e-5
        )
        assert list(loaded.config.id2label.values()) == CLASSES


@pytest.mark.parametrize("trainer_class", TRAINERS)
def test_true_labels_and_evaluation_change_nothing(trainer_class):
    data, wrong = RIGHT_AND_WRONG
    expected = everything(trained(trainer_class, data=data.remove_columns("label"), choose_by="approximated_accuracy"))
    for labelled in (data, wrong):
        watched = {"eval_dataset": labelled, "eval_strategy": "epoch", "measure_epochs": True}
        found = trained(trainer_class, data=labelled, choose_by="approximated_accuracy", **watched)
        assert everything(found) == expected
    assert set(next(iter(found.get_train_dataloader()))) == {"rows", "candidates", "inputs"}


def test_evaluating_leaves_the_state_alone():
    trainer = trained()
    before = everything(trainer)
    assert trainer.evaluate(blobs(seed=3))["eval_loss"] > 0
    trainer.transductive_accuracy()
    assert everything(trainer) == before


def test_accuracies_count_labelled_rows_and_only_the_transductive_one_uses_the_sets():
    data = typed_dataset(np.eye(4), [[1, 2], [0, 1], [2, 3], [0]], [1, 1, -1, 0])
    # An untrained model scores every class alike, and so picks the lowest one allowed.
    trainer = make(data=data)
    assert trainer.transductive_accuracy() == 2 / 3
    assert trainer.evaluate(data)["eval_accuracy"] == 1 / 3
    assert make(data=data.remove_columns("label")).transductive_accuracy() is None


def test_the_seed_decides_and_the_config_is_not_changed():
    assert everything(trained(seed=1)) == everything(trained(seed=1)) != everything(trained(seed=2))
    args = ProdenConfig(output_dir="run")
    assert ProdenTrainer("linear", args, blobs()).args.learning_rate > 0
    assert args.learning_rate is None


def test_the_original_sets_can_be_trained_on():
    pruned = hf_clsp.prune(blobs(), k=5, tau=1).dataset
    original = everything(trained(data=pruned, candidates_column="original_candidates"))
    assert original == everything(trained()) != everything(trained(data=pruned))


def test_accumulation_equals_a_larger_batch():
    common = {"model": "linear", "data": blobs(128), "num_train_epochs": 2}
    whole = trained(per_device_train_batch_size=64, **common).model.classifier.weight
    parts = trained(per_device_train_batch_size=16, gradient_accumulation_steps=4, **common).model.classifier.weight
    torch.testing.assert_close(parts, whole)


class Counting(PartialLabelTrainer):
    """Has what later methods need: two tables, state of another shape, a second pass and work at an epoch's end."""

    def initial_state(self):
        rows = len(self.candidate_table())
        return {"visits": torch.zeros(rows), "after": torch.zeros(rows, 4), "epochs": torch.zeros((), dtype=torch.long)}

    def batch_loss(self, model, batch):
        output = model(**batch["inputs"])
        self.write_rows(batch["rows"], visits=self.method_state["visits"][batch["rows"]] + 1)
        return cc_loss(output.logits, batch["candidates"]) + 1e-3 * self.method_state["epochs"] * output.features.mean()

    def after_step(self, batch):
        self.write_rows(batch["rows"], after=self.model(**batch["inputs"]).logits)

    def after_epoch(self, epoch):
        assert self.method_state["epochs"] == epoch
        self.method_state["epochs"] += 1


def test_hooks_see_every_row_and_the_weights_after_the_step():
    trainer = trained(Counting, "linear", per_device_train_batch_size=50, gradient_accumulation_steps=3)
    assert trainer.method_state["visits"].tolist() == [3] * 120
    assert trainer.method_state["epochs"] == 3
    assert trainer.method_state["after"].numpy() == pytest.approx(trainer.predict(blobs()).predictions, abs=1e-5)


@pytest.mark.parametrize("trainer_class", [*TRAINERS, Counting])
def test_a_resumed_run_equals_an_unbroken_one(trainer_class):
    """From an epoch's end, and from within the first and a late epoch, on either side of SoLar's restart."""
    common = {"data": blobs(64), "num_train_epochs": 5}
    unbroken = trained(trainer_class, save_steps=1, **common)
    for step in (1, 2, 7):
        resumed = trained(
            trainer_class, resume=f"run/checkpoint-{step}", output_dir="again", save_strategy="no", **common
        )
        assert everything(resumed) == everything(unbroken)


@pytest.mark.parametrize("trainer_class", [PicoTrainer, IdgpTrainer, RecordsTrainer])
def test_resuming_keeps_batch_norm_the_views_and_the_chosen_epoch(trainer_class):
    common = {"model": "convnet", "data": picture_sets(20), "per_device_train_batch_size": 9, "measure_epochs": True}
    unbroken = trained(trainer_class, save_steps=3, choose_by="covering_rate", **common)
    resumed = trained(trainer_class, resume="run/checkpoint-3", choose_by="covering_rate", **common)
    assert everything(resumed) == everything(unbroken)
    assert resumed.results() == unbroken.results()


@pytest.mark.parametrize("trainer_class", TRAINERS)
def test_mixed_precision_keeps_losses_and_state_finite_on_singletons_and_full_sets(trainer_class):
    data = blobs(40).map(lambda row, n: {"candidates": [row["label"]] if n % 2 else [0, 1, 2, 3]}, with_indices=True)
    trainer = make(trainer_class, data=data, bf16=True, use_cpu=True)
    seen = set()
    trainer.model.classifier.register_forward_hook(lambda layer, given, output: seen.add(output.dtype))
    assert np.isfinite(trainer.train().training_loss)
    assert torch.bfloat16 in seen
    for tensor in filter(torch.is_floating_point, trainer.method_state.values()):
        assert tensor.dtype == torch.float32
        assert tensor.isfinite().all()


def test_an_epoch_is_chosen_on_the_unpruned_sets_of_a_tenth_that_is_not_trained_on():
    class Unlearning(CcTrainer):
        def batch_loss(self, model, batch):
            trained_on.update(map(tuple, batch["inputs"]["embedding"].tolist()))
            return super().batch_loss(model, batch) * (1 if self.current_epoch < 2 else -100)

    trained_on, data = set(), hf_clsp.prune(blobs(), k=5, tau=1).dataset
    trainer = trained(Unlearning, "linear", data, blobs(seed=1), num_train_epochs=6, choose_by="covering_rate")
    held = data.filter(lambda row: tuple(row["embedding"]) not in trained_on)
    results = trainer.results()
    assert (len(held), results["rows"]) == (12, 108)

    guesses = trainer.predict(held).predictions.argmax(axis=1)
    covering = np.mean([guess in labels for guess, labels in zip(guesses, held["original_candidates"], strict=True)])
    rates = [entry["covering_rate"] for entry in results["by_epoch"]]
    assert rates[results["chosen_epoch"] - 1] == max(rates) == pytest.approx(covering)
    assert rates[-1] < max(rates)
    assert results["test_accuracy"] > 0.8
    assert trainer._held_out.sets.sizes.tolist() == [len(labels) for labels in held["original_candidates"]]


def test_accuracies_by_epoch_are_those_of_each_epochs_checkpoint():
    test = blobs(seed=1)
    by_epoch = trained(eval_dataset=test, measure_epochs=True, save_strategy="epoch").results()["by_epoch"]
    for epoch in (1, 2, 3):
        then = make(model=f"run/checkpoint-{4 * epoch}")
        accuracies = then.evaluate(test)["eval_accuracy"], then.transductive_accuracy()
        assert tuple(by_epoch[epoch - 1].values()) == (epoch, *accuracies)


@pytest.mark.parametrize(
    ("settings", "rates"),
    [
        ({"lr_scheduler_type": "constant", "lr_drop_epochs": [1, 3]}, [1, 1, 0.1, 0.1, 0.1, 0.1, 0.01, 0.01]),
        ({"lr_scheduler_type": "constant", "lr_halving_epochs": 1}, [1, 1, 0.5, 0.5, 0.25, 0.25, 0.125, 0.125]),
        ({"lr_scheduler_type": "linear"}, [1, 1, 0.75, 0.75, 0.5, 0.5, 0.25, 0.25]),
        ({"lr_scheduler_type": "linear", "prior_epochs": 2}, [1, 1, 0.5, 0.5, 1, 1, 0.5, 0.5]),
    ],
)
def test_schedules_by_epoch(settings, rates):
    common = {"data": blobs(64), "num_train_epochs": 4, "learning_rate": 0.01, "lr_by_epoch": True, "logging_steps": 1}
    history = trained(SolarTrainer, **common | {"prior_epochs": 0} | settings).state.log_history
    assert [100 * entry["learning_rate"] for entry in history if "grad_norm" in entry] == pytest.approx(rates)


def test_weight_decay_reaches_biases_only_when_asked():
    def decayed(**settings):
        groups = make(PicoTrainer, **settings).create_optimizer().param_groups
        return sum(len(group["params"]) for group in groups if group["weight_decay"])

    # Two layers' weights and the projection's four tensors; then two biases and the layer norm too.
    assert (decayed(), decayed(decay_all_parameters=True)) == (6, 10)


def test_resuming_something_else_is_refused():
    trained(save_strategy="steps")
    with pytest.raises(InputError, match="other candidate sets"):
        trained(data=hf_clsp.prune(blobs()).dataset, resume=True)
    with pytest.raises(InputError, match="trained with Proden, not Cc"):
        trained(CcTrainer, resume=True)
    with pytest.raises(InputError, match="holds another model"):
        trained(model="linear", resume=True)
    trained(output_dir="bare", save_strategy="steps", save_only_model=True)
    with pytest.raises(InputError, match="no readable partial_label_state"):
        trained(resume="bare/checkpoint-12")


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"model": "gpt"}, "Unknown model 'gpt'. Choose from 'linear', 'mlp'"),
        ({"candidates_column": "votes"}, "no column 'votes'"),
        ({"data": {"train": blobs()}}, r"one split, such as data\['train'\]"),
        ({"data": blobs().remove_columns("embedding")}, "hf_clsp.embed"),
        ({"data": typed_dataset([[0], [1]], [[0], []])}, "row 1 of split 'train' has an empty"),
        ({"data": typed_dataset([[0], [1]], [[0], [-1]])}, "row 1 of split 'train' holds -1"),
        ({"data": Dataset.from_dict({"candidates": [[0]], "embedding": [[0.0]]})}, r"must be a List\(ClassLabel\)"),
        ({"eval_dataset": typed_dataset([[0, 1]], labels=[0])}, "takes embeddings of 8 numbers"),
        ({"eval_dataset": blobs().cast_column("label", ClassLabel(names=list("wxyz")))}, "the same ClassLabel"),
        ({"model": "convnet"}, "convnet reads images, and there is no such column among 'embedding'"),
        ({"weak_view": "blur"}, "Unknown weak_view 'blur'. Choose from 'plain'"),
        ({"learning_rate": -1}, "learning_rate must be a number of at least 0"),
        ({"choose_by": "accuracy"}, "Choose from 'covering_rate'"),
        ({"choose_by": "covering_rate", "data": blobs(9)}, "at least 10 training rows, and there are 9"),
        ({"trainer_class": SolarTrainer, "prior_epochs": 3}, "below the run's 3 epochs"),
        ({"load_best_model_at_end": True, "metric_for_best_model": "accuracy"}, "could use true labels"),
        ({"lr_scheduler_type": "reduce_lr_on_plateau", "eval_strategy": "epoch"}, "cannot follow a metric"),
        ({"metric_for_best_model": "eval_loss"}, "could use true labels"),
        ({"metric_for_best_model": "covering_rate", "choose_by": "approximated_accuracy"}, "Give one"),
        ({"metric_for_best_model": "covering_rate", "greater_is_better": False}, "higher covering_rate is better"),
    ],
)
def test_bad_input(settings, message):
    with pytest.raises(InputError, match=message):
        make(**settings)


def test_a_model_or_config_that_does_not_fit():
    other_classes = make(data=typed_dataset(np.eye(8), [[0]] * 8, classes=list("wxyz"))).model
    with pytest.raises(InputError, match="The model has the classes 'w'"):
        make(model=other_classes)
    for args in (TrainingArguments(output_dir="run"), CcConfig(output_dir="run")):
        with pytest.raises(InputError, match="needs a ProdenConfig"):
            ProdenTrainer("linear", args, blobs())


@pytest.mark.parametrize("trainer_class", TRAINERS)
def test_a_loss_that_blows_up_is_reported(trainer_class):
    with pytest.raises(InputError, match=r"The loss became (nan|inf) at step \d+\. Try a learning rate below"):
        trained(trainer_class, learning_rate=1e30)


def test_a_last_batch_of_one_row_takes_a_small_step():
    trainer = make(CcTrainer, "linear", blobs(33))
    full, last = trainer.get_train_dataloader()
    for batch, share in ((full, 1), (last, 1 / 16)):
        plain = trainer.batch_loss(trainer.model, batch).item()
        assert trainer.compute_loss(trainer.model, batch).item() == pytest.approx(share * plain)
