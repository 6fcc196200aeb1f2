"""Small trainers, and tiny pretrained models of real architectures."""

from functools import cache
from unittest import mock

import numpy as np
import transformers
from datasets import Dataset, concatenate_datasets

import hf_clsp
from hf_clsp.core.beliefs import Beliefs
from hf_clsp.core.methods import TRAINING_METHODS
from hf_clsp.dataset.label_tables import beliefs_column, labels_column
from hf_clsp.dataset.tables import with_columns
from hf_clsp.training import ProdenTrainer
from hf_clsp.training.methods import find_trainer
from hf_clsp.training.models.embedding import HIDDEN_SIZES
from tests.support.data import CLASSES, blobs, pictures

TRAINERS = [find_trainer(name) for name in TRAINING_METHODS]
WORDS = [["purr", "meow"], ["bark", "woof"], ["tweet", "wing"], ["swim", "fin"]]
FILLERS = ["the", "a", "very", "small", "big"]


_ROWS = blobs()


def make(trainer_class=ProdenTrainer, model="narrow", data=None, eval_dataset=None, **settings):
    """The model `narrow` is `mlp` with fewer units. Checkpoints are saved only where `save_steps` asks for them."""
    defaults = {"output_dir": "run", "num_train_epochs": 3, "per_device_train_batch_size": 32, "disable_tqdm": True}
    defaults["save_strategy"] = "steps" if "save_steps" in settings else "no"
    args = trainer_class.config_class(**defaults | settings)
    with mock.patch.dict(HIDDEN_SIZES, {"mlp": [64]} if model == "narrow" else {}):
        return trainer_class("mlp" if model == "narrow" else model, args, _ROWS if data is None else data, eval_dataset)


def trained(*args, resume=None, **kwargs):
    trainer = make(*args, **kwargs)
    trainer.train(resume)
    return trainer


def tensors(trainer):
    return trainer.model.state_dict() | trainer.auxiliary.state_dict(prefix="auxiliary.") | trainer.method_state


def everything(trainer):
    return {name: tensor.contiguous().numpy().tobytes() for name, tensor in tensors(trainer).items()}


def resolved(rows, probabilities):
    beliefs = Beliefs.from_matrix(np.asarray(probabilities, dtype=np.float32))
    return with_columns(rows, labels_column("resolved_label", beliefs.best, CLASSES), beliefs_column(beliefs, CLASSES))


def checked(rows, answers, classes=CLASSES):
    """`answers` are by row number."""
    labels = np.array([answers.get(row, -1) for row in range(len(rows))])
    return with_columns(rows, labels_column("checked_label", labels, classes))


@cache
def picture_sets(rows=24, seed=0):
    return hf_clsp.simulate(pictures(rows, seed), "uniform:0.3")


@cache
def sentences(rows=24, seed=0):
    """Texts of differing length, in which two words tell the class."""
    rng, data = np.random.default_rng(seed), blobs(rows, seed, rate=0.3).remove_columns("embedding")
    texts = [" ".join([*rng.choice(FILLERS, rng.integers(1, 5)), *rng.choice(WORDS[n], 2)]) for n in data["label"]]
    return concatenate_datasets([data, Dataset.from_dict({"text": texts})], axis=1)


def tiny_model(family, folder=None, **changes):
    """Saved without a classifier for our classes, as a Hub model would be."""
    folder = folder or family
    small = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 16}
    transformers.set_seed(0)
    if family == "timm":
        images = {"input_size": [3, 64, 64], "test_input_size": [3, 80, 80], "crop_pct": 0.8, "mean": [0.4] * 3}
        config = transformers.TimmWrapperConfig(architecture="test_resnet", pretrained_cfg=images, num_labels=3)
        transformers.TimmWrapperForImageClassification(config).save_pretrained(folder)
        return str(folder)
    if family == "vit":
        config = transformers.ViTConfig(image_size=16, patch_size=8, **small | changes)
        model = transformers.ViTForImageClassification(config)
        processor = transformers.ViTImageProcessorPil(size={"height": 16, "width": 16})
    else:
        words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *FILLERS, *np.ravel(WORDS).tolist()]
        processor = transformers.BertTokenizer({word: number for number, word in enumerate(words)})
        if family == "bert":
            config = transformers.BertConfig(vocab_size=len(words), max_position_embeddings=16, **small | changes)
            model = transformers.BertModel(config)
        else:
            sizes = {"n_embd": 16, "n_layer": 1, "n_head": 2, "bos_token_id": 2, "eos_token_id": 3}
            processor = transformers.PreTrainedTokenizerFast(
                tokenizer_object=processor.backend_tokenizer, eos_token="[SEP]", unk_token="[UNK]"
            )
            model = transformers.GPT2Model(transformers.GPT2Config(vocab_size=len(words), **sizes))
    model.save_pretrained(folder)
    processor.save_pretrained(folder)
    return str(folder)


def tiny_clip(folder="towers"):
    """Both towers, with BERT's tokenizer."""
    small = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 16}
    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *FILLERS, *np.ravel(WORDS).tolist()]
    text = {"vocab_size": len(words), "max_position_embeddings": 16, "bos_token_id": 2, "eos_token_id": 3}
    transformers.set_seed(0)
    config = transformers.CLIPConfig(
        text_config=small | text, vision_config=small | {"image_size": 16, "patch_size": 8}, projection_dim=8
    )
    transformers.CLIPModel(config).save_pretrained(folder)
    vocabulary = {word: number for number, word in enumerate(words)}
    transformers.BertTokenizer(vocabulary, model_input_names=["input_ids", "attention_mask"]).save_pretrained(folder)
    transformers.CLIPImageProcessorPil(size={"shortest_edge": 16}, crop_size=16).save_pretrained(folder)
    return folder
