"""Prune scikit-learn's digits, and train on the original and on the pruned sets. It downloads nothing."""

import tempfile

import datasets
import numpy as np
import PIL.Image
from sklearn.datasets import load_digits

import hf_clsp

SETS = {"Original": "original_candidates", "Pruned": "candidates"}


def digit_images() -> datasets.DatasetDict:
    digits = load_digits()
    images = [PIL.Image.fromarray((pixels * 255 / 16).astype(np.uint8)) for pixels in digits.images]
    features = datasets.Features({"image": datasets.Image(), "label": datasets.ClassLabel(num_classes=10)})
    dataset = datasets.Dataset.from_dict({"image": images, "label": digits.target}, features=features)
    return dataset.train_test_split(test_size=0.25, seed=0)


def main() -> None:
    data = hf_clsp.simulate(digit_images(), "uniform:0.7", seed=0)
    data = hf_clsp.embed(data, "pixels", image_size=8)
    result = hf_clsp.prune(data, k=30, tau=0.6)

    with tempfile.TemporaryDirectory() as folder:
        runs = {
            name: hf_clsp.train(result.dataset, f"{folder}/{name}", method="proden", candidates_column=column)
            for name, column in SETS.items()
        }

    print(f"\n{result}\n\nPRODEN with a linear model, one seed:\n")
    print(f"{'Sets':<10}{'Mean size':>10}{'Test accuracy':>16}{'Transductive':>15}")
    sizes = (result.metrics["mean_candidates_before"], result.metrics["mean_candidates_after"])
    for (name, run), size in zip(runs.items(), sizes, strict=True):
        print(f"{name:<10}{size:>10.2f}{run['test_accuracy']:>16.1%}{run['transductive_accuracy']:>15.1%}")


if __name__ == "__main__":
    main()
