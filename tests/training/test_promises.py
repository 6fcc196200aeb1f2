"""What works with any `Trainer` works with ours, or is refused."""

import dataclasses
import json

import numpy as np
import pandas as pd
import pytest
import torch
import transformers
from datasets import Dataset
from safetensors.torch import load_file
from torch import nn

import hf_clsp
from hf_clsp import InputError
from hf_clsp.training import (
    CcConfig,
    CcTrainer,
    PartialLabelConfig,
    PartialLabelTrainer,
    PicoConfig,
    PicoTrainer,
    ProdenConfig,
    ProdenTrainer,
    RecordsTrainer,
    ResolvedTrainer,
    cc_loss,
)
from hf_clsp.training.methods.solar import transport
from hf_clsp.training.plan import plan_training
from tests.support.data import CLASSES, blobs, named_labels, named_sets, vectors_of
from tests.support.training import TRAINERS, everything, make, picture_sets, sentences, tiny_model, trained

QUICK = {"output_dir": "run", "num_train_epochs": 2, "save_strategy": "no", "disable_tqdm": True}
ROWS = blobs(48)


def network():
    torch.manual_seed(0)
    return nn.Sequential(nn.Linear(8, 16), nn.ReLU(), nn.Linear(16, 4))


class Bag(nn.Module):
    def __init__(self):
        super().__init__()
        self.words, self.head = nn.Embedding(32, 8), nn.Linear(8, 4)

    def forward(self, tokens, attention_mask):
        return {"logits": self.head((self.words(tokens) * attention_mask[..., None]).sum(dim=1))}


def test_every_config_can_be_parsed_from_a_command_line():
    for trainer_class in (*TRAINERS, ResolvedTrainer):
        parser = transformers.HfArgumentParser(trainer_class.config_class)
        (args,) = parser.parse_args_into_dataclasses(["--learning_rate", "0.5", "--lr_drop_epochs", "1", "2"])
        assert (args.learning_rate, args.lr_drop_epochs, args.is_open("optim")) == (0.5, [1, 2], True)
    assert "A whole number from 8 to 2048" in " ".join(parser.format_help().split())
    # The parser has changed the fields' types.
    assert plan_training(settings={"image_size": "none"}).config().image_size is None


def test_a_copy_of_a_config_leaves_open_what_was_open():
    args, model = CcConfig(**QUICK), tiny_model("bert")
    stored = json.loads(args.to_json_string())
    parser = transformers.HfArgumentParser(CcConfig)
    for copied in (dataclasses.replace(args, seed=1), *parser.parse_dict(stored, allow_extra_keys=True)):
        used = CcTrainer(model, copied, sentences()).args
        assert (used.optim, used.optim_args, used.train_batch_size) == ("adamw_torch_fused", None, 32)
    assert args.to_sanitized_dict()["train_batch_size"] == 128
    args.per_device_train_batch_size = 128
    assert CcTrainer(model, args, sentences()).args.train_batch_size == 128


def test_a_collator_makes_the_models_inputs():
    def run(model, data, **given):
        trainer = CcTrainer(model, CcConfig(**QUICK), data, **given)
        trainer.train()
        return trainer.predict(data).predictions

    def blank(rows):
        return {"embedding": torch.stack([0 * row["embedding"] for row in rows])}

    assert np.ptp(run("linear", ROWS, data_collator=blank), axis=0).max() == 0
    assert (run("linear", ROWS, data_collator=transformers.default_data_collator) == run("linear", ROWS)).all()
    padding = transformers.DataCollatorWithPadding(transformers.AutoTokenizer.from_pretrained(tiny_model("bert")))
    assert (run("bert", sentences(), data_collator=padding) == run("bert", sentences())).all()
    with pytest.raises(InputError, match="one entry for each row"):
        run("linear", ROWS, data_collator=lambda rows: blank(rows[1:]))


def test_a_loss_function_is_the_loss_of_a_method_without_state():
    def loss(outputs, labels, num_items_in_batch):
        return cc_loss(outputs.logits, labels) * len(labels) / num_items_in_batch

    settings = QUICK | {"per_device_train_batch_size": 8, "gradient_accumulation_steps": 2}
    own = PartialLabelTrainer("linear", PartialLabelConfig(**settings), ROWS, compute_loss_func=loss)
    own.train()
    torch.testing.assert_close(
        own.model.state_dict(), trained(CcTrainer, "linear", ROWS, **settings).model.state_dict()
    )
    with pytest.raises(InputError, match="Give the function to PartialLabelTrainer"):
        ProdenTrainer("linear", ProdenConfig(**QUICK), ROWS, compute_loss_func=loss)


def test_model_init_starts_every_run_afresh():
    trainer, ends = PicoTrainer(args=PicoConfig(**QUICK), train_dataset=ROWS, model_init=network), []
    for _ in range(2):
        trainer.train()
        ends.append(everything(trainer))
    assert ends[0] == ends[1]
    assert not trainer.model.network[0].weight.equal(network()[0].weight)


def test_a_subclass_does_not_share_its_parents_stopped_runs():
    assert make(type("MineTrainer", (CcTrainer,), {})).fingerprint().training != make(CcTrainer).fingerprint().training


def test_metrics_get_what_the_config_asks_for():
    args = CcConfig(include_for_metrics=["inputs"], **QUICK)
    trainer = CcTrainer("linear", args, ROWS, compute_metrics=lambda given: {"sum": given.inputs.sum()})
    assert trainer.evaluate(ROWS)["eval_sum"] == pytest.approx(vectors_of(ROWS).sum())
    assert "eval_loss" in make(batch_eval_metrics=True).evaluate(ROWS)
    loss, outputs = trainer.compute_loss(trainer.model, next(iter(trainer.get_train_dataloader())), return_outputs=True)
    assert (loss.shape, outputs.logits.shape) == ((), (48, 4))


@pytest.mark.parametrize("setting", [{"label_smoothing_factor": 0.1}, {"train_sampling_strategy": "group_by_length"}])
def test_a_setting_that_could_have_no_effect_is_refused(setting):
    with pytest.raises(InputError, match=next(iter(setting))):
        ProdenConfig(**setting)


def test_frames_dicts_and_arrays_train_as_their_dataset_does():
    classes = sorted(CLASSES)
    columns = {"embedding": list(vectors_of(ROWS)), "candidates": named_sets(ROWS), "label": named_labels(ROWS)}
    frame = pd.DataFrame(columns, index=range(100, 148))
    by_name = trained(data=frame, eval_dataset={"test": frame})
    assert everything(by_name) == everything(trained(data=hf_clsp.load(Dataset.from_dict(columns))["train"]))
    assert list(by_name.model.config.id2label.values()) == classes
    guesses = np.array(classes)[by_name.predict(frame).predictions.argmax(axis=1)]
    assert by_name.results()["test_accuracy"] == np.mean(guesses == frame["label"])
    by_number, expected = trained(data=ROWS[:], eval_dataset=ROWS[:]), trained(data=ROWS)
    assert everything(by_number) == everything(expected)
    assert (by_number.predict(vectors_of(ROWS)).predictions == expected.predict(ROWS).predictions).all()
    with pytest.raises(InputError, match="Cannot read train_dataset: Invalid string class label"):
        make(data=frame.assign(label="horse"))


@pytest.mark.parametrize("trainer_class", TRAINERS)
def test_a_plain_module_is_trained_in_place_by_every_method(trainer_class):
    mine = network()
    trained(trainer_class, mine, ROWS, num_train_epochs=2)
    assert not mine[0].weight.equal(network()[0].weight)


def test_a_plain_module_resumes_and_is_saved_under_its_own_names():
    unbroken = trained(RecordsTrainer, network(), ROWS, save_steps=3)
    assert everything(trained(RecordsTrainer, network(), ROWS, resume="run/checkpoint-3")) == everything(unbroken)
    unbroken.save_model("saved")
    (mine := network()).load_state_dict(load_file("saved/model.safetensors"))
    assert mine(torch.tensor(vectors_of(ROWS))).detach().numpy() == pytest.approx(unbroken.predict(ROWS).predictions)


def test_train_copies_a_plain_module_and_predict_takes_one(cli):
    mine = network()
    results = hf_clsp.train({"train": ROWS, "test": ROWS}, "model", model=mine, epochs=12, settings={"batch_size": 8})
    found = hf_clsp.predict("model", ROWS, network=mine)
    assert np.mean(np.equal(found["prediction"][:], ROWS["label"][:])) == results["test_accuracy"] > 0.9
    assert (results["model"], mine[0].weight.equal(network()[0].weight)) == ("Sequential", True)
    assert "network=" in cli.fails("predict", "model", "--text", "purr")
    with pytest.raises(InputError, match="do not fit the network"):
        hf_clsp.predict("model", ROWS, network=nn.Linear(8, 4))


def test_a_plain_module_reads_images_or_text():
    tokenizer = transformers.AutoTokenizer.from_pretrained(tiny_model("bert"))
    pictures = nn.Sequential(nn.Conv2d(3, 4, 3), nn.Flatten(), nn.Linear(4 * 18 * 18, 4))
    for mine, data, processor in ((pictures, picture_sets(), None), (Bag(), sentences(), tokenizer)):
        trainer = CcTrainer(mine, CcConfig(learning_rate=0.01, **QUICK), data, processing_class=processor)
        trainer.train()
        trainer.save_model(folder := type(mine).__name__)
        expected = torch.tensor(trainer.predict(data).predictions).softmax(dim=1).amax(dim=1)
        assert hf_clsp.predict(folder, data, network=mine)["confidence"][:] == pytest.approx(
            expected.tolist(), abs=1e-4
        )


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (nn.Linear(8, 3), r"each of the 4 classes, but for one row it gives the shape \(1, 3\)"),
        (nn.Linear(5, 4), "Linear cannot read the embeddings"),
        (nn.ReLU(), "no weights to train"),
        (nn.Linear, "a torch.nn.Module object, not"),
    ],
)
def test_a_plain_module_that_does_not_fit(model, message):
    with pytest.raises(InputError, match=message):
        make(model=model)


def test_solar_asks_no_float64_of_apples_gpu():
    class OnApplesGpu(torch.Tensor):
        device = torch.device("mps")

        def cpu(self):
            return self.as_subclass(torch.Tensor)

        @classmethod
        def __torch_function__(cls, function, types, args=(), kwargs=None):
            result = super().__torch_function__(function, types, args, kwargs)
            if isinstance(result, cls) and result.dtype == torch.float64:
                raise TypeError("Cannot convert a MPS Tensor to float64 dtype")
            return result

    masked, prior = torch.tensor([[0.9, 0.1], [0.6, 0.4]]), torch.tensor([0.5, 0.5])
    with pytest.raises(TypeError, match="float64"):
        masked.as_subclass(OnApplesGpu).double()
    assert transport(masked.as_subclass(OnApplesGpu), prior.as_subclass(OnApplesGpu)).equal(transport(masked, prior))
