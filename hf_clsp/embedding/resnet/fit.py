"""Train a ResNet from scratch on a column of images."""

import math
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch
from accelerate import PartialState
from torch import Tensor, nn
from torch.nn import functional
from transformers import ResNetConfig, ResNetModel

from hf_clsp.embedding.colour_view import colour_view
from hf_clsp.embedding.resnet.network import SmallImageResNet, SmallImageResNetConfig
from hf_clsp.hub.loading import square_processor
from hf_clsp.runtime.devices import send, take_rows
from hf_clsp.runtime.progress import progress

SMALL_RESNET = {"embedding_size": 32, "hidden_sizes": [32, 64, 128], "depths": [1, 1, 1]}
_MEAN, _SPREAD = 0.5, 0.25
_BATCH_SIZE = 128


def resnet_18(width: int) -> dict[str, Any]:
    """The usual one has width 64, and 512 features."""
    sizes = [width * 2**stage for stage in range(4)]
    return {"embedding_size": width, "hidden_sizes": sizes, "depths": [2] * 4, "small_stem": True}


def default_width() -> int:
    """Half the width is a quarter of the work, which is what lets a CPU train for long enough."""
    return 64 if PartialState().device.type == "cuda" else 32


class ImageNetwork(nn.Module):
    """A transformers ResNet, so that it is saved and loaded as any other encoder, under a head."""

    def __init__(self, shape: dict[str, Any], make_head: Callable[[int], nn.Module]) -> None:
        super().__init__()
        is_small = shape.get("small_stem")
        network, config = (SmallImageResNet, SmallImageResNetConfig) if is_small else (ResNetModel, ResNetConfig)
        self.backbone = network(config(layer_type="basic", **shape))
        self.head = make_head(shape["hidden_sizes"][-1])

    def forward(self, images: Tensor) -> Tensor:
        # In the channels-last layout that images arrive in, the CPU's backward pass crashes on narrow layers.
        pixels = ((images - _MEAN) / _SPREAD).contiguous()
        return self.head(self.backbone(pixels).pooler_output.flatten(1))

    def save_encoder(self, folder: Path, size: int, facts: dict[str, Any]) -> None:
        self.backbone.config.hf_clsp = facts
        self.backbone.save_pretrained(folder)
        square_processor(size, [_MEAN] * 3, [_SPREAD] * 3).save_pretrained(folder)


def fit_supervised(
    pixels: np.ndarray, labels: np.ndarray, num_classes: int, shape: dict[str, Any], epochs: int, seed: int
) -> ImageNetwork:
    """Cross-entropy on the labelled rows, without augmentation, as in the paper."""

    def loss(network: ImageNetwork, images: Tensor, rows: np.ndarray) -> Tensor:
        return nn.functional.cross_entropy(network(images), take_rows(labels, rows, images.device))

    def make() -> ImageNetwork:
        return ImageNetwork(shape, lambda width: nn.Linear(width, num_classes))

    return _fit(make, loss, pixels, np.flatnonzero(labels >= 0), epochs, seed)


def fit_simclr(pixels: np.ndarray, shape: dict[str, Any], epochs: int, seed: int) -> ImageNetwork:
    def loss(network: ImageNetwork, images: Tensor, rows: np.ndarray) -> Tensor:
        return contrastive_loss(*network(colour_view(torch.cat([images, images]))).chunk(2))

    def projection(width: int) -> nn.Module:
        return nn.Sequential(nn.Linear(width, 4 * width), nn.ReLU(), nn.Linear(4 * width, 128))

    return _fit(lambda: ImageNetwork(shape, projection), loss, pixels, np.arange(len(pixels)), epochs, seed)


@torch.inference_mode()
def predict(network: ImageNetwork, pixels: np.ndarray) -> np.ndarray:
    starts = range(0, len(pixels), _BATCH_SIZE)
    return torch.cat([network(_as_images(pixels[start : start + _BATCH_SIZE])).cpu() for start in starts]).numpy()


def _as_images(pixels: np.ndarray) -> Tensor:
    return send(torch.tensor(pixels), PartialState().device).permute(0, 3, 1, 2) / 255


def _fit(
    make: Callable[[], ImageNetwork],
    loss: Callable[[ImageNetwork, Tensor, np.ndarray], Tensor],
    pixels: np.ndarray,
    rows: np.ndarray,
    epochs: int,
    seed: int,
) -> ImageNetwork:
    rng, steps = np.random.default_rng(seed), math.ceil(len(rows) / _BATCH_SIZE)
    with torch.random.fork_rng(), progress("Training a ResNet", epochs * steps, unit="steps", delay=0) as bar:
        torch.manual_seed(seed)
        network = make().to(PartialState().device).train()
        optimiser = torch.optim.AdamW(network.parameters(), lr=2e-3, weight_decay=0.05, fused=True)
        schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, epochs * steps)
        for _ in range(epochs):
            # Batches of equal size, because batch norm fails on a last one of a single image.
            for batch in np.array_split(rng.permutation(rows), steps):
                optimiser.zero_grad()
                loss(network, _as_images(pixels[batch]), batch).backward()
                optimiser.step()
                schedule.step()
                bar.update()
    return network.eval()


def contrastive_loss(first: Tensor, second: Tensor, temperature: float = 0.2) -> Tensor:
    """SimCLR's loss (Chen et al., ICML 2020): each projection must pick its image's other view out of the batch."""
    unit = functional.normalize(torch.cat([first, second]), dim=1)
    similarities = (unit @ unit.T / temperature).fill_diagonal_(-torch.inf)
    return functional.cross_entropy(similarities, torch.arange(len(unit), device=unit.device).roll(len(first)))
