"""The model behind instance-dependent sets. It is trained on the true labels, on purpose."""

import numpy as np
from datasets import Dataset

from hf_clsp.core.candidates import CandidateSets
from hf_clsp.core.columns import CANDIDATES, EMBEDDING
from hf_clsp.dataset.images import decoded_pixels, find_image_column, square
from hf_clsp.dataset.tables import sets_column, with_columns
from hf_clsp.embedding.embed import embed
from hf_clsp.embedding.resnet.fit import SMALL_RESNET, fit_supervised, predict
from hf_clsp.training.plan import plan_training
from hf_clsp.training.train import fit

_IMAGE_SIZE, _EPOCHS = 32, 10


def clean_logits(train: Dataset, labels: np.ndarray, names: list[str], seed: int) -> tuple[np.ndarray, str]:
    """The model's logits for its own training rows, and its description.

    Images come first, as in the paper: sets drawn from the very features that prune them would be a different test.
    """
    if column := find_image_column(train, None):
        pixels = decoded_pixels(train, column, square(_IMAGE_SIZE))
        network = fit_supervised(pixels, labels, len(names), SMALL_RESNET, _EPOCHS, seed)
        return predict(network, pixels), "a small ResNet on the images"
    truth = CandidateSets.from_sizes(np.ones(len(labels)), labels, len(names))
    rows = with_columns(embed(train).select_columns(EMBEDDING), sets_column(CANDIDATES, truth, names))
    # On one-label sets, CC is plain cross-entropy.
    trainer = fit(rows, plan_training(method="cc", model="linear", seed=seed))
    return trainer.predict(rows).predictions, "a linear model on the embeddings"
