"""Kernel ridge regression on the rows' label weights. It is solved exactly, and `auto` joins it to a network.

Its squared loss lets a wrong label pull less than cross-entropy does, so the two err on different rows.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from hf_clsp.core.seeds import random_stream
from hf_clsp.core.vectors import chunks
from hf_clsp.training.inputs.embeddings import EmbeddingReader
from hf_clsp.training.models.embedding import Kernel

_MOST_LANDMARKS, _LANDMARKS_PER_ROW = 2048, 4
# Features are squashed beyond about this many standard deviations, so that no long tail decides a distance.
_SQUASH = 2
# How fast the kernel falls as the cosine does.
_GAMMA = 1.5
# Bounds the weights, so that float32 can add them up.
_JITTER = 1e-3
_ROWS_PER_CHUNK = 4096


@dataclass(frozen=True)
class Fit:
    penalty: float
    # For each class, from the ridge's scores to logits.
    factors: Tensor
    offsets: Tensor


class KernelRidge:
    """A Gaussian kernel on directions, through landmarks (Nyström). Each of the `parts` can be held out."""

    def __init__(self, vectors: Tensor, weights: Tensor, parts: list[np.ndarray], seed: int) -> None:
        self._vectors, self._weights, self._parts, reader = vectors, weights.double(), parts, EmbeddingReader()
        self._shares = self._weights.mean(dim=0)
        reader.fit(vectors)
        count = min(_MOST_LANDMARKS, _LANDMARKS_PER_ROW * len(vectors))
        self._kernel = kernel = Kernel(vectors.shape[1], count, weights.shape[1])
        kernel.mean, kernel.spread = reader.mean, _SQUASH * reader.spread
        landmarks = _landmarks(kernel.directions(vectors), count, seed)
        kernel.landmarks = _GAMMA * landmarks
        # The kernel is exp(γ cosine), so a row's likeness to itself is exp(γ), and penalties are in units of that.
        among_landmarks = (_GAMMA * landmarks.double() @ landmarks.double().T).exp()
        self._roughness = math.exp(_GAMMA) * (among_landmarks + math.exp(_GAMMA) * _JITTER * torch.eye(count))
        self._held = [self._sums(part) for part in parts]
        rest = np.setdiff1d(np.arange(len(vectors)), np.concatenate(parts))
        self._all = sum(self._held, self._sums(rest))

    def fit(self, penalty: float, loss: Callable[[Tensor], Tensor]) -> tuple[Tensor, Fit]:
        """The parts' logits, each from the other rows and scaled for the least `loss`; and what `on_all_rows` needs."""
        scores = torch.cat(
            [
                self._features(part) @ self._solve(self._all - own, penalty)
                for part, own in zip(self._parts, self._held, strict=True)
            ]
        )
        factors, offsets = _calibration(scores, loss, self._shares)
        return (factors * scores + offsets).float(), Fit(penalty, factors, offsets)

    def on_all_rows(self, fit: Fit) -> Kernel:
        solved = self._solve(self._all, fit.penalty) * fit.factors
        self._kernel.weight, self._kernel.bias = solved[:-1].T.float().contiguous(), (solved[-1] + fit.offsets).float()
        return self._kernel

    def _features(self, rows: np.ndarray) -> Tensor:
        """With a last column of ones, for the bias."""
        return functional.pad(self._kernel.likeness(self._vectors[rows]).double(), (0, 1), value=1)

    def _sums(self, rows: np.ndarray) -> Tensor:
        """The features' products with themselves, and then with the labels. Those of two sets of rows add up."""
        width = len(self._roughness) + 1
        total = torch.zeros(width, width + self._weights.shape[1], dtype=torch.float64)
        for chunk in chunks(len(rows), _ROWS_PER_CHUNK):
            features, labels = self._features(rows[chunk]), self._weights[rows[chunk]] - self._shares
            total.addmm_(features.T, torch.cat([features, labels], dim=1))
        return total

    def _solve(self, sums: Tensor, penalty: float) -> Tensor:
        """Weights that give how far each class's probability is above its share of the rows."""
        system = sums[:, : len(sums)].clone()
        system[:-1, :-1].add_(self._roughness, alpha=penalty)
        return torch.cholesky_solve(sums[:, len(sums) :], torch.linalg.cholesky(system))


def _landmarks(points: Tensor, count: int, seed: int) -> Tensor:
    """Random directions that spread as the rows do. Rows themselves would go to everyone who gets the model."""
    draws = random_stream(seed, "landmarks")
    mixes = (
        torch.from_numpy(draws.standard_normal((count, len(some)), dtype=np.float32)) @ some
        for some in points.split(_ROWS_PER_CHUNK)
    )
    return functional.normalize(sum(mixes, torch.zeros(())))


def _calibration(scores: Tensor, loss: Callable[[Tensor], Tensor], shares: Tensor) -> tuple[Tensor, Tensor]:
    """Each class's factor and offset from held-out scores to logits.

    A ridge shrinks a rare class more than a common one. So both follow the class's share, with three numbers in all.
    """
    commonness = shares.clamp(min=0.5 / len(scores)).log()
    commonness -= shares @ commonness
    numbers = torch.tensor([1.5, 0, 0], dtype=scores.dtype, requires_grad=True)
    optimiser = torch.optim.LBFGS([numbers], max_iter=30, line_search_fn="strong_wolfe")

    def line() -> tuple[Tensor, Tensor]:
        return (numbers[0] + numbers[1] * commonness).exp(), numbers[2] * commonness

    def penalised() -> Tensor:
        optimiser.zero_grad()
        factors, offsets = line()
        # The second term keeps the numbers finite where the held-out rows are all right.
        total = loss(factors * scores + offsets) + numbers.square().sum() / (10 * len(scores))
        total.backward()
        return total

    optimiser.step(penalised)
    numbers.requires_grad_(False)
    return line()
