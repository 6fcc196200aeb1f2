"""SimCLR's view (Chen et al., ICML 2020), on whole batches of images with values from 0 to 1."""

import math

import torch
from torch import Tensor
from torch.nn import functional

from hf_clsp.runtime.devices import constant_on

# RGB to luma and two chroma axes (YIQ), in which hue is a rotation and saturation a scale.
_TO_YIQ = torch.tensor([[0.299, 0.587, 0.114], [0.596, -0.274, -0.322], [0.211, -0.523, 0.312]])
_TO_RGB = _TO_YIQ.inverse()


def colour_view(images: Tensor) -> Tensor:
    """A crop of 0.2 to 1 of the area, a flip, colour jitter four times in five, and grey one time in five."""
    return _jitter_colour(resized_crop_and_flip(images))


def _uniform(images: Tensor, low: float, high: float) -> Tensor:
    return torch.empty(len(images), device=images.device).uniform_(low, high)


def resized_crop_and_flip(images: Tensor) -> Tensor:
    area, aspect = _uniform(images, 0.2, 1), _uniform(images, math.log(3 / 4), math.log(4 / 3)).exp()
    width, height = (area * aspect).sqrt().clamp(max=1), (area / aspect).sqrt().clamp(max=1)
    affine = torch.zeros(len(images), 2, 3, device=images.device)
    affine[:, 0, 0] = torch.where(_uniform(images, 0, 1) < 0.5, -width, width)
    affine[:, 1, 1] = height
    affine[:, 0, 2] = (1 - width) * _uniform(images, -1, 1)
    affine[:, 1, 2] = (1 - height) * _uniform(images, -1, 1)
    grid = functional.affine_grid(affine, list(images.shape), align_corners=False)
    # The crop ends within half a pixel of the outer pixels. There this equals "border", which Apple's GPU lacks.
    return functional.grid_sample(images, grid, padding_mode="reflection", align_corners=False)


def _jitter_colour(images: Tensor) -> Tensor:
    jittered = _uniform(images, 0, 1) < 0.8
    brightness, contrast, saturation, turn = (
        (jittered * _uniform(images, -strength, strength))[:, None, None] for strength in (0.4, 0.4, 0.4, 0.1)
    )
    luma, i, q = torch.einsum("oc,bchw->obhw", constant_on(_TO_YIQ, images.device), images) * (1 + brightness)
    luma = luma + contrast * (luma - luma.mean(dim=(1, 2), keepdim=True))
    chroma = (1 + contrast) * (1 + saturation) * (_uniform(images, 0, 1) >= 0.2)[:, None, None]
    cos, sin = (math.tau * turn).cos(), (math.tau * turn).sin()
    yiq = torch.stack([luma, chroma * (cos * i - sin * q), chroma * (sin * i + cos * q)])
    return torch.einsum("co,obhw->bchw", constant_on(_TO_RGB, images.device), yiq).clamp(0, 1)
