"""The operations of RandAugment and AutoAugment, on batches with values from 0 to 1 and an amount for each image."""

import torch
from torch import Tensor
from torch.nn import functional

from hf_clsp.plumbing.devices import constant_on

_LUMA = torch.tensor([0.299, 0.587, 0.114])[:, None, None]


def _each(amounts: Tensor) -> Tensor:
    return amounts[:, None, None, None]


def _grey(images: Tensor) -> Tensor:
    return (images * constant_on(_LUMA, images.device)).sum(dim=1, keepdim=True)


def _blend(dull: Tensor, images: Tensor, factors: Tensor) -> Tensor:
    return (dull + _each(factors) * (images - dull)).clamp(0, 1)


def brightness(images: Tensor, factors: Tensor) -> Tensor:
    return (images * _each(factors)).clamp(0, 1)


def colour(images: Tensor, factors: Tensor) -> Tensor:
    return _blend(_grey(images), images, factors)


def contrast(images: Tensor, factors: Tensor) -> Tensor:
    return _blend(_grey(images).mean(dim=(2, 3), keepdim=True), images, factors)


def sharpness(images: Tensor, factors: Tensor) -> Tensor:
    smooth = images.clone()
    smooth[..., 1:-1, 1:-1] = (9 * functional.avg_pool2d(images, 3, stride=1) + 4 * images[..., 1:-1, 1:-1]) / 13
    return _blend(smooth, images, factors)


def posterise(images: Tensor, bits: Tensor) -> Tensor:
    step = 2 ** (8 - _each(bits).floor())
    return ((images * 255).round() / step).floor() * step / 255


def solarise(images: Tensor, thresholds: Tensor) -> Tensor:
    return torch.where((images * 255).round() >= _each(thresholds), 1 - images, images)


def invert(images: Tensor, _: Tensor) -> Tensor:
    return 1 - images


def autocontrast(images: Tensor, _: Tensor) -> Tensor:
    low, high = images.amin(dim=(2, 3), keepdim=True), images.amax(dim=(2, 3), keepdim=True)
    return torch.where(high > low, (images - low) / (high - low), images)


def equalise(images: Tensor, _: Tensor) -> Tensor:
    """Flatten each channel's histogram, by Pillow's rule."""
    levels = (images * 255).round().long().flatten(2)
    counts = levels.new_zeros(*levels.shape[:2], 256).scatter_add_(2, levels, torch.ones_like(levels))
    step = (levels.shape[2] - counts.gather(2, levels.amax(dim=2, keepdim=True))) // 255
    table = ((counts.cumsum(dim=2) - counts + step // 2) // step.clamp(min=1)).clamp(max=255)
    return torch.where(step > 0, table.gather(2, levels), levels).view_as(images) / 255


def warp(images: Tensor, kind: str, amounts: Tensor, fill: float) -> Tensor:
    """Rotate by degrees, shear, or translate by a share of the side, taking the nearest pixel."""
    matrices = torch.eye(2, 3, device=images.device).repeat(len(images), 1, 1)
    if kind == "rotate":
        cos, sin = amounts.deg2rad().cos(), amounts.deg2rad().sin()
        matrices[:, :, :2] = torch.stack([cos, -sin, sin, cos], dim=1).view(-1, 2, 2)
    else:
        axis = "xy".index(kind[-1])
        # The grid runs from −1 to 1, so a side is 2 long.
        column, scale = (1 - axis, 1) if kind.startswith("shear") else (2, 2)
        matrices[:, axis, column] = scale * amounts
    grid = functional.affine_grid(matrices, list(images.shape), align_corners=False)
    return functional.grid_sample(images - fill, grid, mode="nearest", align_corners=False) + fill


COLOUR_OPERATIONS = {
    operation.__name__: operation
    for operation in (autocontrast, brightness, colour, contrast, equalise, invert, posterise, sharpness, solarise)
}
