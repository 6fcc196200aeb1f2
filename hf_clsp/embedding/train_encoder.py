"""Train one of the paper's two ResNet-18 encoders on a dataset."""

from pathlib import Path
from typing import Any

from datasets import Dataset, DatasetDict

from hf_clsp.core.columns import LABEL, TRAIN
from hf_clsp.core.digests import digest
from hf_clsp.core.errors import InputError, listing, option, require_seed, require_whole_number
from hf_clsp.dataset.images import decoded_pixels, find_image_column, square
from hf_clsp.dataset.provenance import provenance_of
from hf_clsp.dataset.tables import class_names, read_label_column
from hf_clsp.embedding.choices import SELF_SUPERVISED, SUPERVISED, TRAINED_ENCODERS
from hf_clsp.embedding.encoder import check_image_size
from hf_clsp.hub.model_folder import check_model_folder, write_model_folder
from hf_clsp.runtime.cache import cache_folder, caching, is_cached
from hf_clsp.runtime.messages import logger
from hf_clsp.runtime.sharing import team
from hf_clsp.sources.splits import as_splits, with_true_labels

_EPOCHS = {SUPERVISED: 5, SELF_SUPERVISED: 10}
_IMAGE_SIZE = 32


def train_encoder(
    data: Dataset | DatasetDict,
    folder: str | Path | None = None,
    *,
    method: str = SELF_SUPERVISED,
    epochs: int | None = None,
    image_size: int | None = None,
    width: int | None = None,
    seed: int = 0,
    image_column: str | None = None,
) -> Path:
    """Train a ResNet-18 on the `train` split's images, and save it as an encoder for `embed`. Return its folder.

    Args:
        data: A `Dataset` or a `DatasetDict` with images.
        folder: A new or empty folder, or one that this function wrote. Without it the encoder goes to the cache,
            where a later call with the same images and settings finds it.
        method: `"resnet-ssl"` is SimCLR, and reads no label. `"resnet-s"` is trained on the true labels, so pruning
            with it shows what perfect supervision could do; its provenance says so.
        epochs: 10 for `resnet-ssl` and 5 for `resnet-s`, which suit a CPU. Far more give a better encoder.
        image_size: The side to which images are resized; 32 by default.
        width: The channels of the first stage: the paper's 64 on a CUDA GPU, and 32 elsewhere. There are eight times
            as many features.
        seed: Seeds the weights, the order of rows and the views.
        image_column: The images, if several columns hold some.
    """
    method = check_encoder_training(folder, method=method, epochs=epochs, seed=seed)
    epochs, size, splits = epochs or _EPOCHS[method], check_image_size(image_size) or _IMAGE_SIZE, as_splits(data)
    if method == SUPERVISED:
        splits = with_true_labels(splits)
    train = splits[TRAIN]
    if (column := find_image_column(train, image_column)) is None or len(train) < 2:
        raise InputError(f"{method} needs two or more images, not {len(train)} rows of {listing(train.column_names)}.")
    labels = read_label_column(train) if method == SUPERVISED else None
    if labels is not None and (labels >= 0).sum() < 2:
        raise InputError(
            f"{method} needs true labels. Name them with {option('label_column')}, or use {SELF_SUPERVISED}."
        )

    from hf_clsp.embedding.resnet.fit import default_width, fit_simclr, fit_supervised, resnet_18

    width = default_width() if width is None else require_whole_number("The width", width, least=1, most=256)
    facts: dict[str, Any] = {"method": method, "reads_true_labels": labels is not None, "rows": len(train)}
    facts |= {"epochs": int(epochs), "image_size": size, "width": width, "stem": "3x3", "seed": int(seed)}
    pixels = decoded_pixels(train, column, square(size))
    record = facts | {"source": provenance_of(splits).get("source", {})}

    def train_into(target: Path) -> Path:
        if labels is None:
            network = fit_simclr(pixels, resnet_18(width), epochs, seed)
        else:
            logger.warning(
                f"{method} reads the true labels, so α and β will be better than partial labels alone allow."
            )
            classes = len(class_names(train, LABEL) or ())
            network = fit_supervised(pixels, labels, classes, resnet_18(width), epochs, seed)
        write_model_folder(lambda staging: network.save_encoder(staging, size, facts), record, target, "encoder")
        return target

    if folder:
        return train_into(Path(folder).expanduser())
    cached = cache_folder("encoders") / digest(pixels, labels, facts)
    if team().rank == 0 and not is_cached(cached):
        with caching(cached) as staging:
            train_into(staging / method)
    _copy_from_first_process(cached, method)
    return cached / method


def _copy_from_first_process(cached: Path, method: str) -> None:
    """Copies that were trained apart would differ on GPUs, and machines need not share a cache."""
    if (processes := team()).size == 1:
        return

    def files() -> dict[str, bytes]:
        return {path.name: path.read_bytes() for path in (cached / method).glob("*") if path.is_file()}

    first = processes.gather(files() if processes.rank == 0 else {})[0]
    if files() != first:
        with caching(cached) as staging:
            (staging / method).mkdir(parents=True)
            for name, content in first.items():
                (staging / method / name).write_bytes(content)
    processes.gather(None)


def check_encoder_training(folder: str | Path | None, *, method: str, epochs: int | None, seed: int) -> str:
    """The checks that need no data. Returns the method's usual spelling."""
    if method.lower() not in TRAINED_ENCODERS:
        raise InputError(f"Unknown way to train an encoder: {method!r}. Choose from {listing(TRAINED_ENCODERS)}.")
    require_seed(seed)
    if epochs is not None:
        require_whole_number("The number of epochs", epochs, least=1)
    if folder is not None:
        check_model_folder(Path(folder).expanduser(), "encoder")
    return method.lower()
