"""`hf-clsp train-encoder`."""

import shlex
from argparse import ArgumentParser, Namespace

from hf_clsp.cli.help import put_first
from hf_clsp.cli.options import add_source_options, path
from hf_clsp.cli.outcome import Outcome

HELP = "train the paper's ResNet-SSL or ResNet-S on a dataset's images, for --encoder"


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("training").add_argument
    add("--out", type=path, required=True, metavar="DIR", help="the folder for the encoder")
    add("--method", default="resnet-ssl", metavar="NAME", help="resnet-ssl (the default), or resnet-s on true labels")
    add("--epochs", type=int, metavar="N", help="default: 10 for resnet-ssl, 5 for resnet-s")
    add("--image-size", type=int, metavar="PIXELS", help="default: 32")
    add("--width", type=int, metavar="N", help="the first stage's channels (default: 64 on a GPU, else 32)")
    add("--image-column", metavar="C", help="the images, if several columns hold some")
    add_source_options(parser)
    put_first(parser, "--out", "--method", "--epochs")


def run(args: Namespace) -> Outcome:
    from datasets import DatasetDict

    from hf_clsp.cli import stages
    from hf_clsp.embedding.train_encoder import check_encoder_training, train_encoder
    from hf_clsp.sources.load import load_splits

    chosen = {"method": args.method, "epochs": args.epochs, "seed": args.seed}
    method = check_encoder_training(args.out, **chosen)
    data = DatasetDict(load_splits(args.source, stages.source_options(args), with_sets=False, with_embeddings=False))
    train_encoder(
        data, args.out, image_size=args.image_size, width=args.width, image_column=args.image_column, **chosen
    )
    text = f"Trained {method} on {len(data['train']):,} images. Use it with --encoder {shlex.quote(str(args.out))}"
    return Outcome({"method": method, "rows": len(data["train"]), "out": str(args.out)}, text)
