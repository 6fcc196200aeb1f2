import numpy as np
import PIL.Image
import PIL.ImageEnhance
import PIL.ImageOps
import pytest
import torch

from hf_clsp.training.inputs import image_views
from hf_clsp.training.inputs.image_views import COLOUR_OPERATIONS, warp
from hf_clsp.training.inputs.reader import VIEWS
from tests.support.training import make, picture_sets, sentences, tiny_model

PIXELS = (np.random.default_rng(0).beta(2, 4, size=(32, 32, 3)) * 220 + 10).astype(np.uint8)
IMAGES = torch.tensor(PIXELS).permute(2, 0, 1)[None] / 255


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)


def enhanced(kind):
    return lambda image, factor: getattr(PIL.ImageEnhance, kind)(image).enhance(factor)


@pytest.mark.parametrize(
    ("name", "amount", "reference"),
    [
        ("autocontrast", 0, lambda image, _: PIL.ImageOps.autocontrast(image)),
        ("equalise", 0, lambda image, _: PIL.ImageOps.equalize(image)),
        ("invert", 0, lambda image, _: PIL.ImageOps.invert(image)),
        ("posterise", 4, PIL.ImageOps.posterize),
        ("solarise", 100, PIL.ImageOps.solarize),
        *(
            (name, factor, enhanced(name.replace("colour", "color").capitalize()))
            for name in ("brightness", "colour", "contrast", "sharpness")
            for factor in (0.3, 1.7)
        ),
    ],
)
def test_each_colour_operation_is_pillows(name, amount, reference):
    found = COLOUR_OPERATIONS[name](IMAGES, torch.tensor([float(amount)]))[0].permute(1, 2, 0) * 255
    assert np.abs(found.numpy() - np.asarray(reference(PIL.Image.fromarray(PIXELS), amount))).max() < 1.6


def test_geometry():
    torch.testing.assert_close(warp(IMAGES, "rotate", torch.tensor([90.0]), 0), IMAGES.rot90(1, (2, 3)))
    moved = warp(IMAGES, "translate_x", torch.tensor([0.25]), 0.5)
    torch.testing.assert_close(moved, torch.cat([IMAGES[..., 8:], torch.full((1, 3, 32, 8), 0.5)], dim=3))
    sheared = warp(IMAGES, "shear_x", torch.tensor([0.3]), 0)
    assert sheared[..., 16, :].equal(IMAGES[..., 16, :])
    assert sheared[..., 31, :27].equal(IMAGES[..., 31, 5:])


def test_crop_and_flip_draws_every_shift_of_up_to_four_pixels_either_way_round():
    padded = torch.nn.functional.pad(IMAGES[0], [4] * 4)
    windows = [each[:, y : y + 32, x : x + 32] for each in (padded, padded.flip(2)) for y in range(9) for x in range(9)]
    drawn = image_views.crop_and_flip(IMAGES.expand(2000, -1, -1, -1))
    assert {image.numpy().tobytes() for image in drawn} == {window.numpy().tobytes() for window in windows}


def test_the_cut_out_square_is_clipped_at_the_border():
    areas = (image_views.cut_out(torch.ones(500, 3, 32, 32), torch.full((500,), 0.5)) == 0)[:, 0].sum(dim=(1, 2))
    assert areas.max() == 256
    assert 64 <= areas.min() < 100


@pytest.mark.parametrize("name", VIEWS[1:])
def test_each_image_gets_a_draw_of_its_own_and_stays_an_image(name):
    given = IMAGES[..., :24].repeat(40, 1, 1, 1)
    drawn = image_views.IMAGE_VIEWS[name](given)
    assert drawn.shape == given.shape
    assert -1e-6 <= drawn.min() <= drawn.max() <= 1 + 1e-6
    # Crop-flip has 98 outcomes here, of which 40 draws find 33 on average.
    assert len(drawn.unique(dim=0)) > 25
    assert given.equal(IMAGES[..., :24].expand(40, -1, -1, -1))


@pytest.mark.parametrize("kind", ["embeddings", "images", "text"])
def test_a_strong_view_changes_more_than_a_weak_one_and_the_plain_one_nothing(kind):
    model, data = {"embeddings": ("mlp", None), "images": ("convnet", picture_sets())}.get(kind) or (
        tiny_model("bert"),
        sentences(),
    )
    trainer = make(model=model, data=data, consistency=True)
    batch = next(iter(trainer.get_train_dataloader()))
    name, plain = next(iter(batch["inputs"].items()))
    weak, strong = (
        (view(batch)[name] - plain).abs().float().mean() for view in (trainer.weak_view, trainer.strong_view)
    )
    assert 0 < weak < strong
    assert make(model=model, data=data).weak_view(batch) is batch["inputs"]


def test_views_and_mixtures_of_texts_keep_special_tokens_and_padding():
    trainer = make(model=tiny_model("bert"), data=sentences())
    batch, short = (trainer.get_train_dataloader().dataset.__getitems__(rows) for rows in (range(24), [0] * 24))
    ids = batch["inputs"]["input_ids"]
    for drawn in (trainer.strong_view(batch), trainer.mix(batch["inputs"], short["inputs"], 0.5)):
        assert drawn["input_ids"][ids < 5].equal(ids[ids < 5])
        assert not drawn["input_ids"].equal(ids)
    assert trainer.mix(short["inputs"], batch["inputs"], 1)["input_ids"].equal(short["inputs"]["input_ids"])
