"""The published augmentations and their operations, on whole batches of images with values from 0 to 1.

Their sizes are given for 32 × 32 images, and grow with the side. Which operation an image gets is drawn on the host,
which would otherwise have to wait for a GPU to learn what to run.
"""

from collections.abc import Callable
from functools import cache, partial

import torch
from torch import Tensor
from torch.nn import functional

from hf_clsp.embedding.colour_view import colour_view, resized_crop_and_flip
from hf_clsp.runtime.devices import constant_on, send

_ENHANCEMENTS = ("brightness", "colour", "contrast", "sharpness")
_SHEARS, _TRANSLATIONS = ("shear_x", "shear_y"), ("translate_x", "translate_y")
# FixMatch's kind of RandAugment: each operation with the range of its amount.
_RANDAUGMENT = {
    **dict.fromkeys(("identity", "autocontrast", "equalise"), (0, 0)),
    **dict.fromkeys(_ENHANCEMENTS, (0.05, 0.95)),
    **dict.fromkeys(_SHEARS + _TRANSLATIONS, (-0.3, 0.3)),
    "posterise": (4, 8),
    "solarise": (0, 256),
    "rotate": (-30, 30),
}
# AutoAugment's amounts at the lowest level, and their change up to the highest, which `_SIGNED` make either way.
_AUTOAUGMENT = {
    **dict.fromkeys(("identity", "autocontrast", "equalise", "invert"), (0, 0)),
    **dict.fromkeys(_ENHANCEMENTS, (1, 0.9)),
    **dict.fromkeys(_SHEARS, (0, 0.3)),
    **dict.fromkeys(_TRANSLATIONS, (0, 150 / 331)),
    "posterise": (8.5, -4),
    "solarise": (256, -256),
    "rotate": (0, 30),
}
_SIGNED = (*_ENHANCEMENTS, *_SHEARS, *_TRANSLATIONS, "rotate")
_BLACK, _GREY = torch.zeros(3, 1, 1), torch.tensor([125, 123, 114])[:, None, None] / 255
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


def _chance(images: Tensor) -> Tensor:
    return torch.rand(len(images), device=images.device)


def crop_and_flip(images: Tensor, padding: str = "constant") -> Tensor:
    count, _, height, width = images.shape
    margin = max(min(height, width) // 8, 1)
    images = torch.where((_chance(images) < 0.5)[:, None, None, None], images.flip(3), images)
    windows = functional.pad(images, [margin] * 4, mode=padding).unfold(2, height, 1).unfold(3, width, 1)
    top, left = torch.randint(2 * margin + 1, (2, count), device=images.device)
    return windows[torch.arange(count, device=images.device), :, top, left]


def cut_out(images: Tensor, sides: Tensor, colour: Tensor = _BLACK) -> Tensor:
    """Paint a square around a random pixel. `sides` are shares of the image's."""
    within = []
    for length in images.shape[2:]:
        offsets = torch.arange(length, device=images.device) - (_chance(images) * length).floor()[:, None]
        within.append((offsets + 0.5).abs() < sides[:, None] * length / 2)
    square = (within[0][:, :, None] & within[1][:, None, :])[:, None]
    return torch.where(square, constant_on(colour, images.device), images)


def _apply(images: Tensor, names: list[str], chosen: Tensor, amounts: Tensor, fill: float) -> Tensor:
    """Give each image the operation of its number, all images of one operation at once. The draws are on the host."""
    counts = chosen.bincount(minlength=len(names)).tolist()
    order = send(chosen.argsort(stable=True), images.device)
    groups, amounts = images.index_select(0, order), send(amounts, images.device).index_select(0, order)
    for name, group, own in zip(names, groups.split(counts), amounts.split(counts), strict=True):
        if len(group) and name != "identity":
            operation = COLOUR_OPERATIONS.get(name)
            group.copy_(operation(group, own) if operation else warp(group, name, own, fill))
    return torch.empty_like(groups).index_copy_(0, order, groups)


def rand_augment(images: Tensor) -> Tensor:
    ranges = torch.tensor(list(_RANDAUGMENT.values()))
    for chosen in torch.randint(len(ranges), (3, len(images))):
        low, high = ranges[chosen].T
        images = _apply(images, list(_RANDAUGMENT), chosen, low + (high - low) * torch.rand(len(images)), fill=0)
    return cut_out(images, _chance(images) / 2, _GREY)


@cache
def _sub_policies() -> Tensor:
    """Sub-policies × 2 steps × (operation, probability, lowest amount, change, whether signed)."""
    from torchvision.transforms import AutoAugment, AutoAugmentPolicy

    def step(name: str, probability: float, level: int | None) -> list[float]:
        spelled = name.replace("X", "_x").replace("Y", "_y").lower().replace("ize", "ise").replace("color", "colour")
        lowest, change = _AUTOAUGMENT[spelled]
        return [list(_AUTOAUGMENT).index(spelled), probability, lowest, change * (level or 0) / 9, spelled in _SIGNED]

    return torch.tensor([[step(*each) for each in pair] for pair in AutoAugment(AutoAugmentPolicy.CIFAR10).policies])


def auto_augment(images: Tensor) -> Tensor:
    policies, count = _sub_policies(), len(images)
    drawn = policies[torch.randint(len(policies), (count,))]
    for operation, probability, lowest, change, signed in drawn.permute(1, 2, 0):
        amounts = lowest + torch.where(signed * torch.rand(count) > 0.5, -change, change)
        images = _apply(
            images, list(_AUTOAUGMENT), (operation * (torch.rand(count) < probability)).long(), amounts, 0.5
        )
    return images


def _black_square(images: Tensor) -> Tensor:
    return cut_out(images, images.new_full((len(images),), 0.5))


_reflect_crop_and_flip = partial(crop_and_flip, padding="reflect")

IMAGE_VIEWS: dict[str, Callable[[Tensor], Tensor]] = {
    "crop-flip": crop_and_flip,
    "reflect-crop-flip": _reflect_crop_and_flip,
    "colour": colour_view,
    "randaugment": lambda images: rand_augment(resized_crop_and_flip(images)),
    "randaugment-crop-flip": lambda images: crop_and_flip(rand_augment(images)),
    "autoaugment": lambda images: auto_augment(_black_square(_reflect_crop_and_flip(images))),
    "autoaugment-cutout": lambda images: _black_square(auto_augment(_reflect_crop_and_flip(images))),
}
