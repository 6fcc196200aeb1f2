import json
from pathlib import Path

import numpy as np
import pytest
import torch
import transformers

from hf_clsp import InputError
from hf_clsp.training import CcTrainer, ImageClassifier, ImageClassifierConfig, RecordsTrainer
from tests.support.data import CLASSES, snapshot
from tests.support.training import TRAINERS, everything, make, picture_sets, sentences, tiny_model, trained

QUICK = {"num_train_epochs": 2, "per_device_train_batch_size": 8, "save_strategy": "no"}


@pytest.mark.parametrize(
    ("network", "millions", "side"),
    [("resnet18", 11.17, 4), ("resnet32", 0.46, 8), ("wrn-28-2", 1.47, 8), ("wrn-34-10", 46.16, 8)],
)
def test_the_published_networks_have_their_known_size(network, millions, side):
    with torch.device("meta"):
        model = ImageClassifier(ImageClassifierConfig(network=network, num_labels=10))
        assert model.backbone(torch.zeros(2, 3, 32, 32)).shape[2:] == (side, side)
    assert round(model.num_parameters() / 1e6, 2) == millions


@pytest.mark.parametrize("name", ["convnet", "ResNet-18", "resnet32", "WideResNet-28-2", "vit", "bert", "gpt2"])
def test_a_saved_model_predicts_the_same_through_a_pipeline(name):
    is_text = name in ("bert", "gpt2")
    data, model = sentences(9) if is_text else picture_sets(9), tiny_model(name) if len(name) < 5 else name
    # The last batch has one row.
    trainer = trained(CcTrainer, model, data, **QUICK | {"num_train_epochs": 1})
    trainer.save_model("saved")
    expected = torch.tensor(trainer.predict(data).predictions).softmax(dim=1)
    assert expected.std(dim=0).max() > 0

    task = "text-classification" if is_text else "image-classification"
    answers = transformers.pipeline(task, "saved")(data["text" if is_text else "img"][:], top_k=4)
    found = [
        [next(each["score"] for each in answer if each["label"] == label) for label in CLASSES] for answer in answers
    ]
    assert np.array(found) == pytest.approx(expected.numpy(), abs=1e-4)
    assert Path("saved/model.safetensors").is_file()
    assert (
        json.loads(Path("saved/training.json").read_text())["settings"]["learning_rate"] == trainer.args.learning_rate
    )


@pytest.mark.parametrize("family", ["convnet", "vit", "bert"])
@pytest.mark.parametrize("trainer_class", TRAINERS)
def test_every_method_runs_on_images_and_text(trainer_class, family):
    data = sentences(12) if family == "bert" else picture_sets(12)
    trainer = make(trainer_class, family if family == "convnet" else tiny_model(family), data, **QUICK)
    before = {name: parameter.clone() for name, parameter in trainer.model.named_parameters()}
    assert np.isfinite(trainer.train().training_loss)
    moved = [not parameter.equal(before[name]) for name, parameter in trainer.model.named_parameters()]
    assert np.mean(moved) > 0.8


@pytest.mark.parametrize("family", ["vit", "bert"])
def test_a_pretrained_model_learns_and_resumes_under_its_own_defaults(family):
    # With BERT's small first weights, the first token sees nothing of the others for hundreds of steps.
    model = tiny_model(family, initializer_range=0.2 if family == "bert" else 0.02)
    data = sentences(48) if family == "bert" else picture_sets(48)
    common = {"num_train_epochs": 30, "learning_rate": 3e-3, "per_device_train_batch_size": None}
    trainer = trained(RecordsTrainer, model, data, save_steps=45, **common)
    assert (trainer.args.optim, trainer.args.per_device_train_batch_size) == ("adamw_torch_fused", 32)
    assert trainer.evaluate(data)["eval_accuracy"] > 0.9
    assert everything(trained(RecordsTrainer, model, data, resume="run/checkpoint-45", **common)) == everything(trainer)


def test_a_decoders_features_are_those_of_each_texts_last_token():
    trainer = make(CcTrainer, tiny_model("gpt2"), sentences())
    torch.nn.init.normal_(trainer.model.score.weight)
    logits, features = trainer.logits_and_features(trainer.model, next(iter(trainer.get_train_dataloader()))["inputs"])
    torch.testing.assert_close(trainer.model.score(features), logits)


def test_a_hub_model_gets_a_new_last_layer_even_for_as_many_classes(hub, repo_id):
    hub.add_repo(repo_id, snapshot(tiny_model("vit", num_labels=4)), kind="models")
    model = make(model=repo_id, data=picture_sets()).model
    assert list(model.config.id2label.values()) == CLASSES
    assert not model.classifier.weight.any()
    assert model.vit.embeddings.cls_token.equal(transformers.AutoModel.from_pretrained("vit").embeddings.cls_token)


def test_a_model_of_the_users_own_takes_the_processor_that_is_given():
    model = transformers.AutoModelForImageClassification.from_pretrained(tiny_model("vit", num_labels=4))
    model.config.name_or_path, args = "", CcTrainer.config_class(output_dir="run", **QUICK)
    with pytest.raises(InputError, match="processing_class="):
        CcTrainer(model, args, picture_sets())
    processor = transformers.AutoImageProcessor.from_pretrained("vit")
    assert CcTrainer(model, args, picture_sets(), processing_class=processor).train().global_step == 6
    assert list(model.config.id2label.values()) == CLASSES


def test_long_texts_are_cut_to_the_models_positions():
    data = sentences(4).map(lambda row: {"text": "purr " * 500})
    assert (
        next(iter(make(model=tiny_model("bert"), data=data).get_train_dataloader()))["inputs"]["input_ids"].shape[1]
        < 17
    )


@pytest.mark.parametrize(
    ("family", "data", "settings", "message"),
    [
        ("bert", picture_sets, {}, "reads text, and there is no such column among 'img'"),
        ("vit", sentences, {}, "reads images, and there is no such column"),
        ("vit", picture_sets, {"image_size": 40}, "cannot read the images of column 'img'.*--image-size"),
        ("gpt2", sentences, {"trainer_class": RecordsTrainer}, "last layer's bias, and this model has none"),
        ("bert", lambda: sentences(3).map(lambda _: {"text": " "}), {}, "'text', row 0 of split 'train' has no text"),
    ],
)
def test_a_model_that_does_not_fit(family, data, settings, message):
    with pytest.raises(InputError, match=message):
        make(model=tiny_model(family), data=data(), **settings)


def test_a_model_that_is_no_classifier_or_is_not_there():
    transformers.WhisperConfig().save_pretrained("speech")
    with pytest.raises(InputError, match=r"a whisper model.*--encoder"):
        make(model="speech")
    with pytest.raises(InputError, match="the Hub does not have it"):
        make(model="nobody/nothing")
