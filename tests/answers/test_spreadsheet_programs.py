import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

import hf_clsp
from tests.support.data import named_labels, typed_dataset

NAMES = [
    "café",
    "привет",
    "a, b",
    'say "hi"',
    "=x",
    "NA",
    "true",
    "-1",
    "+2",
    "007",
    "1.50",
    "1e3",
    "50%",
    "3:30",
    "1/2",
]
IDS = ["00{}", "12345678901234567{}", "1-{}", "1e{}"]
TEXTS = ["=A1 note {}", 'two\nlines, "{}"', "0.5{}", "café {}", "{}/3/2020"]


def table(classes):
    rows = range(len(classes))
    data = typed_dataset(np.eye(len(rows)), [[row] for row in rows], rows, classes)
    for name, forms in (("id", IDS), ("text", TEXTS)):
        data = data.add_column(name, [forms[row % len(forms)].format(row) for row in rows])
    return data


@pytest.mark.skipif(not shutil.which("soffice"), reason="needs LibreOffice Calc")
def test_a_sheet_that_libreoffice_saved_again_reads_back_the_same(tmp_path):
    data = table(NAMES)
    soffice = ["soffice", f"-env:UserInstallation={(tmp_path / 'profile').as_uri()}", "--headless"]
    # It makes dates and times of the CSV file's cells, and saves that with semicolons.
    as_csv = ["--infilter=CSV:44,34,76,1,,1033,false,true", "--convert-to", "csv:Text - txt - csv (StarCalc):59,34,76"]
    for sheet, options in (("sheet.csv", as_csv), ("sheet.xlsx", ["--convert-to", "xlsx"])):
        hf_clsp.draw_audit(data, sheet, rows=len(NAMES))
        subprocess.run([*soffice, *options, "--outdir", "saved", sheet], check=True)
    unlabelled = data.remove_columns("label")
    assert [named_labels(hf_clsp.read_audit(unlabelled, file)) for file in Path("saved").iterdir()] == [NAMES] * 2


def test_classes_that_a_spreadsheet_would_merge_get_no_csv_sheet():
    data = table(["1.1", "1.10", "1.2"])
    with pytest.raises(hf_clsp.InputError, match=r"'1\.1', '1\.10' for numbers.* Write \.xlsx or \.html"):
        hf_clsp.draw_audit(data, "sheet.csv", rows=3)
    hf_clsp.draw_audit(data, "sheet.xlsx", rows=3)
    assert named_labels(hf_clsp.read_audit(data.remove_columns("label"), "sheet.xlsx")) == named_labels(data)
