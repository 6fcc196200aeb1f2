"""Both jobs on scikit-learn's digits: prune candidate sets, and resolve votes. It downloads nothing."""

import tempfile

import datasets
import numpy as np
import PIL.Image
from sklearn.datasets import load_digits

import hf_clsp

SETS = {"Original": "original_candidates", "Pruned": "candidates"}
# How often each simulated voter knows the digit. Otherwise it guesses, and the last one always guesses 7.
KNOWLEDGE = {"careful": 0.8, "hasty": 0.5, "random": 0.0, "sevens": 0.2}


def digit_images() -> datasets.DatasetDict:
    digits = load_digits()
    images = [PIL.Image.fromarray((pixels * 255 / 16).astype(np.uint8)) for pixels in digits.images]
    features = datasets.Features({"image": datasets.Image(), "label": datasets.ClassLabel(num_classes=10)})
    dataset = datasets.Dataset.from_dict({"image": images, "label": digits.target}, features=features)
    return dataset.train_test_split(test_size=0.25, seed=0)


def pruning(data: datasets.DatasetDict, folder: str) -> list[str]:
    result = hf_clsp.prune(hf_clsp.simulate(data, "uniform:0.7", seed=0), k=30, tau=0.6)
    lines = [str(result), "", "PRODEN with a linear model, one seed:", ""]
    lines.append(f"{'Sets':<10}{'Mean size':>10}{'Test accuracy':>16}{'Transductive':>15}")
    sizes = (result.metrics["mean_candidates_before"], result.metrics["mean_candidates_after"])
    for (name, column), size in zip(SETS.items(), sizes, strict=True):
        run = hf_clsp.train(result.dataset, f"{folder}/{name}", method="proden", candidates_column=column)
        lines.append(f"{name:<10}{size:>10.2f}{run['test_accuracy']:>16.1%}{run['transductive_accuracy']:>15.1%}")
    return lines


def resolving(data: datasets.DatasetDict, folder: str) -> list[str]:
    train, rng = data["train"], np.random.default_rng(1)
    for voter, knowledge in KNOWLEDGE.items():
        guesses = 7 if voter == "sevens" else rng.integers(10, size=len(train))
        train = train.add_column(voter, np.where(rng.random(len(train)) < knowledge, train["label"][:], guesses))
    voted = hf_clsp.load(datasets.DatasetDict(train=train, test=data["test"]), vote_columns=list(KNOWLEDGE))
    result = hf_clsp.resolve(voted)
    run = hf_clsp.train(result.dataset, f"{folder}/resolved", model="linear")
    return [
        str(result),
        "",
        f"A linear model on the resolved labels has a test accuracy of {run['test_accuracy']:.1%}.",
    ]


def main() -> None:
    data = hf_clsp.embed(digit_images(), "pixels", image_size=8)
    with tempfile.TemporaryDirectory() as folder:
        pruned, resolved = pruning(data, folder), resolving(data, folder)
    print("\n1. Prune simulated candidate sets\n", *pruned, sep="\n")
    print("\n2. Resolve the votes of four simulated voters\n", *resolved, sep="\n")


if __name__ == "__main__":
    main()
