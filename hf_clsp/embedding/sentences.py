"""Text models as encoders, through sentence-transformers."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers
from accelerate import PartialState
from sentence_transformers import SentenceTransformer
from sentence_transformers.sentence_transformer.modules import Pooling, Transformer

from hf_clsp.core.errors import InputError, cause
from hf_clsp.core.vectors import chunks
from hf_clsp.embedding.choices import BFLOAT16, MINILM, computing_in
from hf_clsp.embedding.model import Model, model_file
from hf_clsp.hub.loading import loading, require_weights

_LONGEST_BY_DEFAULT = 512
_BATCH_SIZE, _ROWS_PER_PASS_ON_A_GPU = 1000, 256
# A CPU takes a batch in several passes. To start one costs about as much as this many tokens of padding.
_MOST_PADDING = 32
# With more tokens in a pass, a CPU waits for its memory.
_MOST_TOKENS = 2048
_PROMPT_NAME = "hf_clsp"


class TextModel(Model):
    """`model` is a `SentenceTransformer` whose plain `encode` gives the same vectors, with the prompt."""

    def __init__(self, name: str, revision: str | None, prompt: str, precision: str) -> None:
        self._device, self._precision = PartialState().device, precision
        with loading(name, "a text encoder"):
            self.model = _load(name, revision, str(self._device))
        self.model.prompts |= {_PROMPT_NAME: prompt} if prompt else {}
        self.model.default_prompt_name = _PROMPT_NAME if prompt else None
        # Stored models were trained on whole vectors.
        self.model.truncate_dim = None
        if precision == BFLOAT16 and self.model.transformers_model is not None:
            # Each pass would otherwise convert these weights again.
            for layer in self.model.transformers_model.modules():
                if isinstance(layer, torch.nn.Linear):
                    layer.bfloat16()

    def encode(self, prepared: list[str]) -> np.ndarray:
        texts = [text.strip() for text in prepared]
        passes = self._passes(texts)
        with computing_in(self._precision, self._device):
            parts = [
                self.model.encode([texts[row] for row in rows], batch_size=len(rows), show_progress_bar=False)
                for rows in passes
            ]
        return np.concatenate(parts)[np.argsort(np.concatenate(passes))]

    def batch_size(self) -> int:
        return _BATCH_SIZE

    def _passes(self, texts: list[str]) -> list[np.ndarray]:
        if self._device.type != "cpu" or self.model.transformers_model is None:
            return [np.arange(len(texts))[part] for part in chunks(len(texts), _ROWS_PER_PASS_ON_A_GPU)]
        # The number of letters, by which sentence-transformers sorts, says too little about the number of tokens.
        tokens = self.model.tokenizer(texts, truncation=True)["input_ids"]
        return list(passes_of(np.array([max(len(each), 1) for each in tokens])))


def passes_of(lengths: np.ndarray) -> Iterator[np.ndarray]:
    """Groups of rows of nearly one length, the longest first."""
    rows = np.argsort(-lengths, kind="stable")
    while len(rows):
        longest = lengths[rows[0]]
        count = min(np.sum(np.cumsum(longest - lengths[rows]) <= _MOST_PADDING), max(_MOST_TOKENS // longest, 1))
        yield rows[:count]
        rows = rows[count:]


def _load(name: str, revision: str | None, device: str) -> Any:
    source: dict[str, Any] = {"revision": revision, "trust_remote_code": False}
    config = transformers.AutoConfig.from_pretrained(name, **source)
    if not hasattr(config.get_text_config(), "vocab_size"):
        raise InputError(f"{name!r} is a {config.model_type} model, which cannot embed text. Choose a text model.")
    if model_file(name, revision, "modules.json"):
        options = {"model_kwargs": {"dtype": torch.float32}, "local_files_only": Path(name).is_dir()}
        try:
            model = SentenceTransformer(name, device=device, **options, **source)
        except (ImportError, TypeError) as error:
            raise InputError(f"sentence-transformers cannot load {name!r}: {cause(error)}.") from error
    elif hasattr(transformers.MODEL_MAPPING.get(type(config), None), "get_text_features"):
        raise InputError(
            f"{name!r} is made to compare texts with pictures, and not with each other. For a column of texts, choose "
            f"a text encoder such as {MINILM}, or leave out --encoder."
        )
    else:
        model = SentenceTransformer(modules=_mean_of_tokens(name, config, source), device=device, local_files_only=True)
    if (network := model.transformers_model) is not None:
        model.tokenizer.pad_token = model.tokenizer.pad_token or model.tokenizer.eos_token
        # sentence-transformers keeps transformers' report to itself, but a weight that was read from a file is marked.
        missing = [key for key, weight in network.named_parameters() if not hasattr(weight, "_is_hf_initialized")]
        require_weights(name, [key for key in missing if not key.startswith(("pooler.", "decoder."))])
    return model


def _mean_of_tokens(name: str, config: Any, source: dict[str, Any]) -> list[torch.nn.Module]:
    """For a model without a sentence-transformers config.

    Left to itself, the library would use a chat template, a decoder's states or only the last token for some of them.
    """
    tokens = Transformer(
        name,
        model_kwargs=source | {"dtype": torch.float32},
        processor_kwargs=dict(source),
        config_kwargs=dict(source),
        modality_config={"text": {"method": "forward", "method_output_name": "last_hidden_state"}},
        module_output_name="token_embeddings",
    )
    if hasattr(tokens.model, "decoder"):
        tokens.model = tokens.model.get_encoder()
    if not hasattr(config, "max_position_embeddings"):
        tokens.max_seq_length = min(tokens.max_seq_length, _LONGEST_BY_DEFAULT)
    return [tokens, Pooling(tokens.get_embedding_dimension(), "mean")]
