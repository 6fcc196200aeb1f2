"""Texts as tokens, and their views: some tokens are masked."""

import copy
from typing import Any

import numpy as np
import torch
from datasets import Dataset
from torch import Tensor
from torch.nn import functional

from hf_clsp.core.errors import InputError
from hf_clsp.dataset.tables import arrow_column
from hf_clsp.dataset.texts import text_contents
from hf_clsp.runtime.devices import HOST, constant_on, send
from hf_clsp.runtime.progress import progress
from hf_clsp.training.inputs.reader import STRONG_VIEWS, Inputs, Reader

_WEAK_MASKED, _STRONG_MASKED = 0.05, 0.2
_ROWS_PER_READ = 1000


class TextReader(Reader):
    kind = "text"

    def __init__(self, column: str, tokenizer: Any, config: Any, max_length: int | None = None) -> None:
        """It gives the model's `config` a padding token, if that has none."""
        self.column, self.processor = column, copy.deepcopy(tokenizer)
        tokenizer = self.processor
        if tokenizer.pad_token is None:
            tokenizer.pad_token = tokenizer.eos_token or tokenizer.unk_token
        if tokenizer.pad_token_id is None or len(tokenizer) <= len(tokenizer.all_special_ids):
            raise InputError("The model's tokenizer has no vocabulary or no padding token. Save a whole one with it.")
        if getattr(config, "pad_token_id", None) is None:
            config.pad_token_id = tokenizer.pad_token_id
        positions = getattr(config, "max_position_embeddings", None) or 0
        if 2 < positions < tokenizer.model_max_length:
            # RoBERTa and its relatives keep two positions for themselves.
            tokenizer.model_max_length = positions - 2
        tokenizer.model_max_length = min(tokenizer.model_max_length, max_length or tokenizer.model_max_length)
        stand_ins = (tokenizer.mask_token_id, tokenizer.unk_token_id, tokenizer.pad_token_id)
        self._mask, self._pad = next(token for token in stand_ins if token is not None), tokenizer.pad_token_id
        self._special = torch.tensor(tokenizer.all_special_ids)

    def read(self, dataset: Dataset, split: str) -> np.ndarray:
        if self.column not in dataset.column_names:
            raise InputError(f"Split {split!r} has no column {self.column!r} of text. Add it, or leave that split out.")
        texts, tokens = arrow_column(dataset, self.column), np.empty(len(dataset), dtype=object)
        with progress("Tokenising", len(dataset)) as bar:
            for start in range(0, len(dataset), _ROWS_PER_READ):
                contents = text_contents(texts.slice(start, _ROWS_PER_READ), self.column, split, start)
                encoded = self.processor([content.decode() for _, content in contents], truncation=True)["input_ids"]
                for row, ids in enumerate(encoded, start):
                    tokens[row] = np.array(ids, dtype=np.int32)
                bar.update(len(encoded))
        return tokens

    def keep(self, stored: np.ndarray, device: torch.device) -> np.ndarray:
        """Texts stay on the host, which pads each batch to its longest."""
        return stored

    def batch(self, stored: np.ndarray, rows: np.ndarray, device: torch.device = HOST) -> Inputs:
        lengths = np.array([len(tokens) for tokens in stored[rows]])
        is_token = np.arange(lengths.max()) < lengths[:, None]
        ids = np.full(is_token.shape, self._pad, dtype=np.int64)
        ids[is_token] = np.concatenate(stored[rows].tolist())
        inputs = {"input_ids": torch.from_numpy(ids), "attention_mask": torch.from_numpy(is_token).long()}
        return {name: send(values, device) for name, values in inputs.items()}

    def augment(self, inputs: Inputs, view: str) -> Inputs:
        ids = inputs["input_ids"]
        drawn = torch.rand(ids.shape, device=ids.device) < (_STRONG_MASKED if view in STRONG_VIEWS else _WEAK_MASKED)
        return inputs | {"input_ids": ids.masked_fill(drawn & ~self._is_special(ids), self._mask)}

    def mix(self, own: Inputs, other: Inputs, share: float) -> Inputs:
        """Tokens cannot be averaged, so each word is the other text's with probability 1 − share."""
        ids = own["input_ids"]
        theirs = functional.pad(other["input_ids"], (0, ids.shape[1] - other["input_ids"].shape[1]), value=self._pad)
        swapped = (torch.rand(ids.shape, device=ids.device) >= share) & ~self._is_special(ids)
        return own | {"input_ids": torch.where(swapped, theirs.masked_fill(self._is_special(theirs), self._mask), ids)}

    def _is_special(self, ids: Tensor) -> Tensor:
        """With many special tokens, `torch.isin` would make the host wait for a GPU."""
        return (ids[..., None] == constant_on(self._special, ids.device)).any(dim=-1)

    def content(self, stored: np.ndarray) -> tuple[np.ndarray, ...]:
        return np.array([len(tokens) for tokens in stored]), np.concatenate(stored.tolist())
