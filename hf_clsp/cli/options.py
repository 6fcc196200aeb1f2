"""Flags that several commands share. Those for reading a source are named after the keywords of `hf_clsp.load`."""

import csv
from argparse import ArgumentParser, BooleanOptionalAction
from pathlib import Path
from typing import Any

from hf_clsp.core.errors import InputError
from hf_clsp.core.presets import BENCHMARKS, find_preset, source_of
from hf_clsp.core.pruning_methods import CLSP, pruning_method
from hf_clsp.embedding.choices import PRECISIONS
from hf_clsp.pruning.settings import TIE_RULES


def path(text: str) -> Path:
    if not text:
        raise ValueError(text)
    return Path(text).expanduser()


def names(text: str) -> list[str]:
    return [name.strip() for name in next(csv.reader([text], skipinitialspace=True), []) if name.strip()]


def add_source_options(parser: ArgumentParser, *, with_preset: bool = False, several: bool = False) -> None:
    parser.add_argument(
        "source",
        metavar="SOURCE",
        nargs="?" if with_preset else "+" if several else None,
        help="a Hub id; a CSV, TSV, JSON, Excel, Parquet, .npy or .mat file, such as an annotation tool exports; a "
        "folder or archive of such files or of pictures; or a folder that hf-clsp wrote",
    )
    group = parser.add_argument_group("reading the source")
    add = group.add_argument
    if with_preset:
        add(
            "--preset", metavar="NAME", help="a setting of the paper, which other flags override; see `hf-clsp presets`"
        )
    if not several:
        add("--source-config", dest="config_name", metavar="NAME", help="the config, subfolder or sheet to read")
    add("--limit", type=int, metavar="N", help="take the first N rows of each split")
    add("--label-column", metavar="C", help="the labels that came with the rows (default: label)")
    add(
        "--labels-as",
        choices=["truth", "voter"],
        help="truth: they only measure; voter: they may be overruled (default: trusted if only some rows have one; "
        "else the truth beside votes or sets, and a voter alone)",
    )
    add("--truth", type=path, metavar="FILE", help="a table of true labels, matched by an id column")
    add("--classes", metavar="A,B|FILE", help="the classes in order; any other label is an error")
    add("--count-from", type=int, choices=[0, 1], help="the number of the first class")
    add_table_options(group)
    add("--skip-difficult", action="store_true", help="VOC devkit: leave out objects marked difficult")
    add("--min-classes", type=int, metavar="N", help="VOC devkit: train on photographs with N or more classes")
    add("--seed", type=int, default=0, metavar="N", help="seeds every random choice (default: 0)")


def add_table_options(group: Any) -> None:
    add = group.add_argument
    add("--delimiter", metavar="CHAR", help="what stands between a CSV file's columns (default: found)")
    add("--decimal", choices=[".", ","], metavar="CHAR", help="the decimal mark (default: found)")
    add("--encoding", metavar="NAME", help="a text file's encoding, if neither Unicode nor Windows-1252")


def add_set_options(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("where the candidate sets come from").add_argument
    add("--candidates-column", metavar="C", help="the column of sets, or with --votes of answers (default: candidates)")
    add("--separator", metavar="TEXT", help="what stands between a set's labels, or 'space' (default: found)")
    add("--votes", action="store_true", help="the source has votes: in rows, columns, lists or counts")
    add("--vote-columns", type=names, metavar="A,B", help="the annotators' columns (default: found)")
    add("--item-column", metavar="C", help="the item that a vote or a true label is for (default: found)")
    add("--skip-unknown-labels", action="store_true", help="read an answer that is not in --classes as no vote")
    add("--ruled-out-column", metavar="C", help="labels that are ruled out; the set is the rest")
    add("--top-k", type=int, metavar="K", help="keep the best K of a model's scores (default: 5)")
    add("--threshold", type=float, metavar="T", help="keep a model's scores above T, and always its best")
    add(
        "--scores-column", metavar="C", help="the column with a model's scores, as a list or an object (default: found)"
    )
    add(
        "--simulate",
        metavar="HOW",
        help="make sets from true labels: uniform:0.4, label-dependent, hierarchical:0.5, instance-dependent:0.4 or "
        "matrix:FILE",
    )
    add("--group-column", metavar="C", help="each row's group of classes, for hierarchical (default: coarse_label)")
    add("--imbalance", type=float, metavar="R", help="drop rows until the first class has R times as many as the last")
    add(
        "--noise",
        type=float,
        default=0.0,
        metavar="P",
        help="replace the true label with a false one in this share of the sets",
    )


def add_feature_options(parser: ArgumentParser) -> None:
    group = parser.add_argument_group("features")
    add_encoder_options(group)
    add = group.add_argument
    add(
        "--encoder-batch-size",
        type=int,
        metavar="N",
        help="most rows embedded at once (default: by model and device; halved when memory runs out)",
    )
    add(
        "--prompt",
        metavar="TEXT",
        help='text to put before each text, such as "query: " (default: that of the encoder)',
    )
    add(
        "--precision",
        type=str.lower,
        choices=PRECISIONS,
        help="what the encoder computes in (default: auto, the fastest here that keeps the neighbours)",
    )
    add("--image-column", metavar="C", help="the images to embed")
    add("--text-column", metavar="C", help="the texts to embed")
    add("--feature-columns", type=names, metavar="A,B", help="the numeric columns to standardise")
    add_embeddings_options(group)


def add_embeddings_options(group: Any) -> None:
    group.add_argument("--embedding-column", metavar="C", help="ready-made embeddings (default: embedding)")
    group.add_argument("--embeddings", type=path, metavar="FILE", help="ready-made embeddings in a .npy or .npz file")


def add_encoder_options(group: Any) -> None:
    group.add_argument(
        "--encoder",
        metavar="ID",
        help="the model that embeds: a Hub id, a folder, blip2, clip, resnet-i, resnet-s, resnet-ssl or pixels",
    )
    group.add_argument("--image-size", type=int, metavar="PIXELS", help="resize to this square; smaller is faster")


def add_method_options(group: Any) -> None:
    group.add_argument(
        "--method",
        metavar="NAME",
        help="adaptive; clsp, the paper's rule, which is the default with --k, --tau or a preset; or your own scorer "
        "as module:Class",
    )
    group.add_argument(
        "--ties",
        type=str.lower,
        choices=TIE_RULES,
        default="keep",
        help="keep labels that are tied at the cut, or break ties at random (default: keep)",
    )


def add_index_option(group: Any, default: str) -> None:
    group.add_argument(
        "--index",
        metavar="HOW",
        help="the search for neighbours: exact; auto, which is quicker and misses a few; or a faiss factory string "
        f"(default: {default})",
    )


def add_output_options(parser: ArgumentParser, *, with_config: bool = True) -> None:
    group = parser.add_argument_group("writing the dataset")
    group.add_argument("--out", type=path, required=True, metavar="DIR", help="a new folder, or one that hf-clsp wrote")
    if with_config:
        group.add_argument("--config", default="default", metavar="NAME", help="the config to write (default: default)")
    group.add_argument("--push-to-hub", metavar="REPO", help="then push the folder, as `hf-clsp push` does")
    add_push_options(group)


def add_push_options(group: Any) -> None:
    add = group.add_argument
    add(
        "--private",
        action=BooleanOptionalAction,
        help="a new repository is private, unless --no-private publishes it; --private refuses one that is public",
    )
    add("--voter-names", action="store_true", default=None, help="upload the voters' names, and not pseudonyms")
    add("--keep-columns", type=names, metavar="A,B", help="upload these, though they seem to be about the voters")


def push_options(args: Any) -> dict[str, Any]:
    """Those that the user gave, as keywords of `push`."""
    given = {name: getattr(args, name, None) for name in ("private", "voter_names", "keep_columns")}
    return {name: value for name, value in given.items() if value is not None}


def apply_preset(args: Any) -> None:
    """Fill in the flags that the user left out. The encoder waits until it is known that the source has images."""
    if args.preset is not None:
        preset = find_preset(args.preset)
        defaults: dict[str, Any] = {
            "simulate": preset.simulation,
            "imbalance": preset.imbalance,
            "method": "clsp",
        }
        if pruning_method((getattr(args, "method", None) or CLSP).lower()).has_tau:
            has_target = any(getattr(args, name, None) is not None for name in ("coverage", "max_error"))
            defaults |= {"k": preset.k, "tau": None if has_target else preset.tau}
        defaults["min_classes"] = BENCHMARKS[preset.benchmark].min_classes
        vars(args).update({name: value for name, value in defaults.items() if getattr(args, name, None) is None})
        args.source = source_of(preset.benchmark) if args.source is None else args.source
    if args.source is None:
        raise InputError("Give a SOURCE to read, or a --preset that names one.")
