"""Embed photographs with random weights of BLIP-2's size. Loading the model is not timed."""

import io
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np
import PIL.Image
import torch
from datasets import Dataset, Features, Image
from transformers import Blip2Config, Blip2VisionModelWithProjection

from gpu_checks.jobs import check, require
from gpu_checks.machine import DEVICE, HAS_GPU, clock, seconds_of, speed_beside_bare
from hf_clsp.dataset.media import IMAGES
from hf_clsp.dataset.tables import read_embeddings
from hf_clsp.embedding.choices import computing_in, default_precision
from hf_clsp.embedding.encoder import Encoder, choose_encoder
from hf_clsp.embedding.shards import embed_column
from hf_clsp.hub.loading import square_processor

TARGET = 0.9
SIDE, PHOTO_SIZE, DISTINCT_PHOTOS = 224, (500, 375), 16
# The bare model would embed the photographs in about this time.
SECONDS = 15 if HAS_GPU else 1
_TOY = {"hidden_size": 128, "num_hidden_layers": 2, "num_attention_heads": 4, "intermediate_size": 512}


@cache
def loaded_encoder() -> Encoder:
    # The config's defaults are the real model's sizes, but with weights so small that all pictures would look alike.
    shape = ({} if HAS_GPU else _TOY) | {"initializer_range": 0.02}
    with DEVICE:
        network = Blip2VisionModelWithProjection(Blip2Config(vision_config=shape, qformer_config=dict(shape)))
    torch.nn.init.normal_(network.query_tokens)
    network.half().save_pretrained("blip2-random")
    del network
    square_processor(SIDE, [0.5] * 3, [0.25] * 3).save_pretrained("blip2-random")
    encoder = choose_encoder("blip2-random", None, for_text=False)
    model = encoder.load()
    return replace(encoder, load=lambda: model, faster=None)


def photographs(count: int) -> Dataset:
    rng, files = np.random.default_rng(0), []
    for _ in range(DISTINCT_PHOTOS):
        pattern = rng.integers(60, 196, 3) + rng.integers(-60, 60, (75, 100, 3))
        PIL.Image.fromarray(pattern.astype(np.uint8)).resize(PHOTO_SIZE).save(file := io.BytesIO(), "JPEG", quality=90)
        files.append(file.getvalue())
    # A comment after the first marker makes each copy another file, which the cache does not know.
    copies = [(jpeg := files[n % len(files)])[:2] + b"\xff\xfe\0\x0a%08d" % n + jpeg[2:] for n in range(count)]
    return Dataset.from_dict({"image": [{"bytes": copy} for copy in copies]}, Features({"image": Image()}))


def embed(rows: Dataset) -> Dataset:
    return embed_column({"train": rows}, "image", IMAGES, loaded_encoder())[0]["train"]


@torch.inference_mode()
def agrees_with_float32() -> str:
    model: Any = loaded_encoder().load()
    rows = photographs(DISTINCT_PHOTOS)
    pixels = model.processor(rows["image"][:], return_tensors="pt")["pixel_values"]
    expected = model.features(pixel_values=pixels.to(DEVICE)).cpu().numpy()
    # Random weights give all pictures similar vectors, so the error is held against what tells them apart.
    error = np.linalg.norm(read_embeddings(embed(rows))[:] - expected) / np.linalg.norm(
        expected - expected.mean(axis=0)
    )
    finding = f"with {model.model.num_parameters():,} weights, the error is {error:.2%} of the vectors' spread"
    require(error < 0.05, finding)
    return finding


def keeps_up() -> str:
    model: Any = loaded_encoder().load()
    pixels = torch.randn(model.batch_size(), 3, SIDE, SIDE, device=DEVICE)

    @torch.inference_mode()
    def bare(batches: int) -> None:
        for _ in range(batches):
            with computing_in(default_precision(), DEVICE):
                model.features(pixel_values=pixels)

    bare(1)
    bare_rate = 4 * len(pixels) / seconds_of(lambda: bare(4))
    count = max(round(SECONDS * bare_rate / len(pixels)), 4) * len(pixels)
    # The first ones are in the cache by now.
    rows = photographs(DISTINCT_PHOTOS + count).select(range(DISTINCT_PHOTOS, DISTINCT_PHOTOS + count))
    began = clock()
    embed(rows)
    return speed_beside_bare(count / (clock() - began), bare_rate, TARGET)


if __name__ == "__main__":
    check(f"BLIP-2's vectors in {default_precision()}", agrees_with_float32)
    check("BLIP-2 on JPEG files", keeps_up)
