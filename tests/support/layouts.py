"""Tiny copies of the benchmarks' folders."""

import numpy as np
import PIL.Image

from tests.support.data import encoded, image_bytes, pictures, written


def voc_object(name, box=(1, 1, 20, 20), inside=""):
    sides = "".join(
        f"<{side}>{value}</{side}>" for side, value in zip(("xmin", "ymin", "xmax", "ymax"), box, strict=True)
    )
    return f"<object>{inside}<name>{name}</name><bndbox>{sides}</bndbox></object>"


def write_devkit(folder, photos, image_sets=None):
    """Each photograph is 40 × 20: red on the left, and blue on the right."""
    pixels = np.zeros((20, 40, 3), dtype=np.uint8)
    pixels[:, :20, 0] = pixels[:, 20:, 2] = 255
    for name, objects in photos.items():
        written(f"{folder}/JPEGImages/{name}.png", encoded(PIL.Image.fromarray(pixels)))
        written(f"{folder}/Annotations/{name}.xml", f"<annotation>{''.join(objects)}</annotation>")
    for split, names in (image_sets or {}).items():
        written(f"{folder}/ImageSets/Main/{split}.txt", "\r\n".join(names))
    return folder


def write_tiny_imagenet(folder, rows=8):
    classes = ["n04", "n02", "n03", "n01"]
    written(f"{folder}/wnids.txt", "\n".join(classes))
    for number, image in enumerate(image_bytes(pictures(rows))):
        written(f"{folder}/train/{classes[number % 4]}/images/{classes[number % 4]}_{number}.JPEG", image)
    for path in ("val/images/val_0.JPEG", "val/n01/val_1.JPEG", "test/images/test_0.JPEG"):
        written(f"{folder}/{path}", image)
    written(f"{folder}/val/val_annotations.txt", "val_0.JPEG\tn02\t0\t0\t9\t9\nval_1.JPEG\tn01\t0\t0\t9\t9\n")
    return folder
