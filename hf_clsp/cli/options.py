"""Flags that several commands share."""

from argparse import ArgumentParser
from pathlib import Path
from typing import Any


def folder(text: str) -> Path:
    if not text:
        raise ValueError(text)
    return Path(text).expanduser()


def add_source_options(parser: ArgumentParser, *config_aliases: str) -> None:
    parser.add_argument(
        "source",
        metavar="SOURCE",
        help="a Hub id, a Parquet file, a folder with train.parquet and test.parquet, or a folder that hf-clsp wrote",
    )
    group = parser.add_argument_group("reading the source")
    group.add_argument("--source-config", *config_aliases, metavar="NAME", help="the config to read")
    group.add_argument("--limit", type=int, metavar="N", help="take the first N rows of each split")
    group.add_argument("--candidates-column", metavar="C", help="the candidate sets (default: candidates)")
    group.add_argument(
        "--label-column", metavar="C", help="the true labels, for simulating and measuring (default: label)"
    )
    group.add_argument("--embedding-column", metavar="C", help="ready-made embeddings (default: embedding)")
    group.add_argument("--simulate", metavar="uniform:RATE", help="make the sets from true labels, as in uniform:0.4")
    group.add_argument("--seed", type=int, default=0, metavar="N", help="seeds every random choice (default: 0)")


def add_encoder_options(parser: ArgumentParser) -> None:
    group = parser.add_argument_group("embedding images")
    group.add_argument(
        "--encoder",
        metavar="ID",
        help="a Hub id, a model's folder, blip2 or pixels (default: the source's embeddings; without any, blip2 on a "
        "GPU and facebook/dinov2-small elsewhere)",
    )
    group.add_argument("--image-column", metavar="C", help="the images, if several columns hold some")
    group.add_argument("--image-size", type=int, metavar="PIXELS", help="resize to this square; smaller is faster")
    group.add_argument("--encoder-batch-size", type=int, metavar="N", help="images embedded at once (default: 32)")


def add_output_options(parser: ArgumentParser) -> None:
    group = parser.add_argument_group("writing the dataset")
    group.add_argument(
        "--out", type=folder, required=True, metavar="DIR", help="a new folder, or one that hf-clsp wrote"
    )
    group.add_argument("--config", default="default", metavar="NAME", help="the config to write (default: default)")
    group.add_argument("--push-to-hub", metavar="REPO", help="then push the folder, as `hf-clsp push` does")
    add_private_option(group)


def add_private_option(parser: Any) -> None:
    parser.add_argument("--private", action="store_true", help="make a new repository private, and refuse a public one")
