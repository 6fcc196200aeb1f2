"""Fill in sheets as a person would."""

import csv
from pathlib import Path


def lines_of(file):
    with Path(file).open(encoding="utf-8-sig", newline="") as text:
        return list(csv.DictReader(text))


def write_lines(file, lines, delimiter=",", encoding="utf-8"):
    with Path(file).open("w", encoding=encoding, errors="replace", newline="") as text:
        writer = csv.DictWriter(text, list(lines[0]), delimiter=delimiter)
        writer.writeheader()
        writer.writerows(lines)
    return file


def answer(file, truth, edit=list, delimiter=","):
    """Give each line the name in `truth` for its row, and return the rows."""
    lines = [line | {"label": truth[int(line["row"])]} for line in lines_of(file)]
    write_lines(file, edit(lines), delimiter)
    return [int(line["row"]) for line in lines]


def sorted_alone(lines, column):
    return [line | {column: cell} for line, cell in zip(lines, sorted(line[column] for line in lines), strict=True)]


def named(dataset, column="checked_label"):
    names = dataset.features[column].names
    return [None if label in (None, -1) else names[label] for label in dataset[column][:]]
