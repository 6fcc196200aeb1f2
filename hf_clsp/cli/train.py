"""`hf-clsp train`."""

from argparse import ArgumentParser, Namespace
from typing import Any

from hf_clsp.cli.options import add_feature_options, add_set_options, add_source_options, path
from hf_clsp.cli.outcome import Outcome

HELP = "train a classifier on candidate sets, and save it"


def add_arguments(parser: ArgumentParser) -> None:
    group = parser.add_argument_group("training")
    group.add_argument("--out", type=path, required=True, metavar="DIR", help="the folder for the model")
    group.add_argument("--method", default="proden", metavar="NAME", help="cc or proden (default: proden)")
    group.add_argument("--model", default="linear", metavar="NAME", help="linear or mlp (default: linear)")
    group.add_argument("--epochs", type=int, metavar="N", help="default: 20, and more for small data")
    # This command writes no config, so --config can only mean the one to read.
    add_source_options(parser, "--config")
    add_set_options(parser)
    add_feature_options(parser)


def run(args: Namespace) -> Outcome:
    from accelerate import PartialState

    from hf_clsp.cli import stages
    from hf_clsp.workflows.splits import require_candidates
    from hf_clsp.workflows.train import check_training, train

    chosen = {"method": args.method, "model": args.model, "epochs": args.epochs, "seed": args.seed}
    check_training(args.out, **chosen)
    data = stages.read_data(args)
    require_candidates(data)
    results = train(stages.embed_data(data, args), args.out, **chosen)
    return Outcome(results | {"out": str(args.out)}, _describe(results, args), PartialState().is_main_process)


def _describe(results: dict[str, Any], args: Namespace) -> str:
    def share(value: float | None) -> str:
        return "unknown: there are no labelled rows to check against" if value is None else f"{value:.1%}"

    epochs = results["settings"]["num_train_epochs"]
    on_split = f" on split {results['test_split']!r}" if results["test_split"] else ""
    return "\n".join(
        [
            f"Trained {results['model']} with {results['method']} on {results['rows']:,} rows for {epochs} epochs.",
            f"  Test accuracy          {share(results['test_accuracy'])}{on_split}",
            f"  Transductive accuracy  {share(results['transductive_accuracy'])}",
            f"Wrote the model to {args.out}. Load it with:",
            f"  hf_clsp.training.EmbeddingClassifier.from_pretrained({str(args.out)!r})",
        ]
    )
