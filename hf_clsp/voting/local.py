"""Models that run on this machine: zero-shot models for texts and pictures, classifiers and chat models."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

import torch
import transformers
from accelerate import PartialState

from hf_clsp.core.digests import digest, file_digest
from hf_clsp.core.errors import InputError, listing, option
from hf_clsp.core.names import Spellings
from hf_clsp.hub.client import fetch_model_config, looks_like_hub_id
from hf_clsp.hub.loading import load_image_processor, loading, without_transformers_bars
from hf_clsp.runtime.messages import logger
from hf_clsp.voting.asking import Answer, Items, Keep, Reply
from hf_clsp.voting.question import Question

_ROLE = "a voter"
_BATCH_SIZE = 16
_LONGEST_BY_DEFAULT = 512
_TWO_TOWERS = ("clip", "siglip", "siglip2")
# Takes some texts or pictures.
Answering = Callable[[list[Any]], list[Reply]]


@dataclass(frozen=True)
class _Checkpoint:
    name: str
    location: str
    revision: str | None
    config: Any

    def part(self, auto_class: Any) -> Any:
        return auto_class.from_pretrained(self.location, revision=self.revision, trust_remote_code=False)

    def network(self, auto_class: Any) -> Any:
        device = PartialState().device
        options = {"dtype": "auto" if device.type == "cuda" else torch.float32, "output_loading_info": True}
        network, report = auto_class.from_pretrained(
            self.location, revision=self.revision, trust_remote_code=False, **options
        )
        if missing := sorted(report["missing_keys"]):
            raise InputError(
                f"{self.name!r} has no weights for {listing(missing, most=2)}, so it would vote at random."
            )
        return network.to(device).eval()

    def tokenizer(self) -> Any:
        """It knows how many tokens the model can take."""
        tokenizer, text_config = self.part(transformers.AutoTokenizer), self.config.get_text_config()
        longest = getattr(text_config, "max_position_embeddings", _LONGEST_BY_DEFAULT)
        tokenizer.model_max_length = min(tokenizer.model_max_length, longest)
        tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token
        return tokenizer


class LocalModel:
    """Its config says what kind it is. The weights are loaded only if an answer is missing from the cache."""

    def __init__(self, name: str, question: Question) -> None:
        self.facts: dict[str, Any]
        if (folder := Path(name).expanduser()).is_dir():
            identity: object = [file_digest(path) for path in sorted(folder.iterdir()) if path.is_file()]
            location, revision, self.facts = str(folder), None, {"model": folder.resolve().name}
        elif looks_like_hub_id(name):
            file, is_online = fetch_model_config(name, f"load the model {name!r}")
            revision, location = file.parent.name, name if is_online else str(file.parent)
            identity, self.facts = (name, revision), {"model": name, "revision": revision}
        else:
            raise InputError(
                f"{name!r} is neither a model's folder nor a Hub id such as facebook/bart-large-mnli. For a model on "
                f"a server, give {option('endpoint')}."
            )
        with loading(name, _ROLE):
            config = transformers.AutoConfig.from_pretrained(location, revision=revision, trust_remote_code=False)
        self._checkpoint, self._question = _Checkpoint(name, location, revision, config), question
        kind, self._load, prompt = _kind_of(self._checkpoint, question)
        self.facts |= {
            "kind": kind,
            "prompt": prompt,
            "descriptions": None if self._load is _chat else question.descriptions,
        }
        self.cache_key = digest(identity, prompt, question.classes, question.descriptions, question.for_pictures)
        logger.info(f"Voter: {name}, as a {kind}.")

    def ask(self, items: Items, keep: Keep, *, is_resumed: bool) -> None:
        with loading(self._checkpoint.name, _ROLE), without_transformers_bars(), torch.inference_mode():
            answer = self._load(self._checkpoint, self._question)
        # Those two make a batch of their own, or gain nothing from one on a CPU.
        is_single = self._load is _entailment or (self._load is _chat and PartialState().device.type == "cpu")
        while batch := dict(islice(items, 1 if is_single else _BATCH_SIZE)):
            with torch.inference_mode():
                for key, reply in zip(batch, answer(list(batch.values())), strict=True):
                    keep(key, reply)


def _kind_of(checkpoint: _Checkpoint, question: Question) -> tuple[str, Callable[..., Answering], str | None]:
    """What to call it, what loads it, and its prompt."""
    config, architecture = checkpoint.config, "".join(checkpoint.config.architectures or ())
    is_timm = config.model_type == "timm_wrapper"
    if question.for_pictures and config.model_type in _TWO_TOWERS and "Classification" not in architecture:
        return "zero-shot model", _two_towers, question.sentence
    if (
        ("ForImageClassification" in architecture or is_timm)
        if question.for_pictures
        else "ForSequenceCl" in architecture
    ):
        # For classes such as `entailment` itself, such a model is an ordinary classifier.
        entailment = _entailment_place(config)
        if entailment is not None and Spellings(question.classes).number_of(config.id2label[entailment]) is None:
            return "zero-shot model", _entailment, question.sentence
        if question.template or question.descriptions:
            raise InputError(
                f"{checkpoint.name!r} is a classifier, and takes no prompt or descriptions. Leave them out."
            )
        return "classifier", _classifier, None
    if not question.for_pictures and architecture.endswith(("CausalLM", "LMHeadModel", "ConditionalGeneration")):
        return "chat model", _chat, question.prompt()
    can_vote = (
        "pictures: give CLIP, SigLIP or an image classifier, or a chat model on a server with --endpoint"
        if question.for_pictures
        else "texts: give a zero-shot model such as facebook/bart-large-mnli, a text classifier or a chat model"
    )
    raise InputError(
        f"{checkpoint.name!r} is a {architecture or config.model_type}, which cannot vote on {can_vote}. "
        "An encoder can compare the rows with the class names in `hf-clsp resolve --encoder`."
    )


def _entailment_place(config: Any) -> int | None:
    return next((place for place, name in config.id2label.items() if name.lower().startswith("entail")), None)


def _scores(logits: torch.Tensor) -> list[Reply]:
    return [Reply([float(f"{score:.6g}") for score in row]) for row in logits.float().softmax(dim=1).tolist()]


def _two_towers(checkpoint: _Checkpoint, question: Question) -> Answering:
    """transformers' pipeline would embed the classes again for each picture."""
    network, tokenizer = checkpoint.network(transformers.AutoModel), checkpoint.tokenizer()
    processor = load_image_processor(checkpoint.location, checkpoint.revision)
    # SigLIP was trained on texts in lower case, padded to their full length.
    sentences = [sentence.lower() for sentence in question.sentences()]
    tokens = tokenizer(sentences, padding="max_length", truncation=True, return_tensors="pt").to(network.device)
    classes = torch.nn.functional.normalize(network.get_text_features(**tokens).pooler_output)

    def answer(pictures: list[Any]) -> list[Reply]:
        inputs = processor(pictures, return_tensors="pt").to(network.device, network.dtype)
        rows = torch.nn.functional.normalize(network.get_image_features(**inputs).pooler_output)
        return _scores(network.logit_scale.exp().float() * rows.float() @ classes.float().T)

    return answer


def _entailment(checkpoint: _Checkpoint, question: Question) -> Answering:
    """A class's score is how well its sentence follows from the text."""
    network, tokenizer = checkpoint.network(transformers.AutoModelForSequenceClassification), checkpoint.tokenizer()
    sentences, place = question.sentences(), _entailment_place(checkpoint.config)

    def logits(text: str, some: list[str]) -> torch.Tensor:
        pairs = [_as_data(text, tokenizer)] * len(some), some
        tokens = tokenizer(*pairs, padding=True, truncation=True, return_tensors="pt")
        return network(**tokens.to(network.device)).logits[:, place]

    batches = [sentences[start : start + _BATCH_SIZE] for start in range(0, len(sentences), _BATCH_SIZE)]
    return lambda texts: _scores(torch.stack([torch.cat([logits(text, some) for some in batches]) for text in texts]))


def _classifier(checkpoint: _Checkpoint, question: Question) -> Answering:
    """Its labels are matched to the classes by name. Where its best is none of them, that label is its answer."""
    labels, spellings = [name for _, name in sorted(checkpoint.config.id2label.items())], Spellings(question.classes)
    # ImageNet's labels list synonyms: `tabby, tabby cat`.
    spelled = [[spellings.number_of(each) for each in (label, *label.split(", "))] for label in labels]
    numbers = [next((number for number in found if number is not None), None) for found in spelled]
    if unknown := [name for number, name in enumerate(question.classes) if number not in numbers]:
        if len(unknown) == len(question.classes):
            raise InputError(
                f"{checkpoint.name!r} is a classifier of {listing(labels)}, and none of those is a class "
                f"({listing(unknown)}). Give a zero-shot model or a chat model, which take any classes."
            )
        logger.warning(f"{checkpoint.name!r} has no label for {listing(unknown)}, and never votes for them.")
    belongs = torch.tensor([[each == number for number in range(len(question.classes))] for each in numbers]).float()
    if question.for_pictures:
        network = checkpoint.network(transformers.AutoModelForImageClassification)
        is_timm, where = checkpoint.config.model_type == "timm_wrapper", (checkpoint.location, checkpoint.revision)
        processor = checkpoint.part(transformers.AutoImageProcessor) if is_timm else load_image_processor(*where)
    else:
        network, tokenizer = checkpoint.network(transformers.AutoModelForSequenceClassification), checkpoint.tokenizer()

    def answer(items: list[Any]) -> list[Reply]:
        if question.for_pictures:
            inputs = processor(items, return_tensors="pt").to(network.dtype)
        else:
            texts = [_as_data(text, tokenizer) for text in items]
            inputs = tokenizer(texts, padding=True, truncation=True, return_tensors="pt")
        shares = network(**inputs.to(network.device)).logits.float().softmax(dim=1).cpu()
        replies = zip(shares.argmax(dim=1).tolist(), _scores((shares @ belongs).log()), strict=True)
        return [Reply(f"({labels[best]})") if numbers[best] is None else scores for best, scores in replies]

    return answer


def _chat(checkpoint: _Checkpoint, question: Question) -> Answering:
    """It may write only the name of a class, as with a server's structured output."""
    tokenizer, has_encoder = checkpoint.tokenizer(), checkpoint.config.is_encoder_decoder
    if not (has_encoder or tokenizer.chat_template):
        raise InputError(f"{checkpoint.name!r} has no chat template. Give a model that was tuned on instructions.")
    network = checkpoint.network(
        transformers.AutoModelForSeq2SeqLM if has_encoder else transformers.AutoModelForCausalLM
    )
    tokenizer.padding_side, end = "right" if has_encoder else "left", tokenizer.eos_token_id
    spelled = [tokenizer.encode(name, add_special_tokens=False) for name in question.classes]
    name_of: dict[tuple[int, ...], Answer] = dict(zip(map(tuple, spelled), question.classes, strict=True))
    if len(name_of) < len(spelled):
        raise InputError(f"{checkpoint.name!r} cannot spell all the classes differently. Choose another model.")
    may_follow: dict[tuple[int, ...], set[int]] = {}
    for name in spelled:
        for length, token in enumerate([*name, end]):
            may_follow.setdefault(tuple(name[:length]), set()).add(token)

    def tokens_of(text: str) -> list[int]:
        if has_encoder:
            return tokenizer.encode(question.prompt(text))
        chat = [{"role": "user", "content": question.prompt(text)}]
        return tokenizer.apply_chat_template(chat, add_generation_prompt=True, enable_thinking=False)["input_ids"]

    longest = max(map(len, spelled)) + 1
    if (room := tokenizer.model_max_length - len(tokens_of("")) - longest) < 1:
        raise InputError(f"The prompt is too long for {checkpoint.name!r}. Shorten it, or choose another model.")

    def fitted(text: str) -> str:
        tokens = tokenizer.encode(text := _as_data(text, tokenizer), add_special_tokens=False, verbose=False)
        return text if len(tokens) <= room else tokenizer.decode(tokens[:room], skip_special_tokens=True)

    def answer(texts: list[str]) -> list[Reply]:
        prompts = [tokens_of(fitted(text)) for text in texts]
        inputs = tokenizer.pad({"input_ids": prompts}, return_attention_mask=True, return_tensors="pt")
        start = 1 if has_encoder else inputs["input_ids"].shape[1]
        written = network.generate(
            **inputs.to(network.device),
            prefix_allowed_tokens_fn=lambda _, so_far: list(may_follow.get(tuple(so_far[start:].tolist()), [end])),
            max_new_tokens=longest,
            eos_token_id=end,
            pad_token_id=end,
            # A model's own settings may draw at random, or punish it for repeating a name from the prompt.
            do_sample=False,
            num_beams=1,
            repetition_penalty=1.0,
        )
        names = [tuple(row[: row.index(end)]) for row in written[:, start:].tolist()]
        return [Reply(name_of[name], len(prompt), len(name) + 1) for name, prompt in zip(names, prompts, strict=True)]

    return answer


def _as_data(text: str, tokenizer: Any) -> str:
    """A text that spells one of the model's special tokens must not become that token."""
    for token in tokenizer.added_tokens_decoder.values():
        if token.special and len(token.content) > 1:
            text = text.replace(token.content, f"{token.content[0]} {token.content[1:]}")
    return text
