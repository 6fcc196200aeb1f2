import pyarrow as pa
import pytest

from hf_clsp import InputError
from hf_clsp.core.numbers import decimal_mark
from hf_clsp.core.vectors import read_numbers


def column(*cells):
    return pa.chunked_array([cells])


@pytest.mark.parametrize(
    ("cells", "decimal", "expected"),
    [
        (("1.10", " 12E3 ", "+49", ".5", "−2"), None, [1.1, 12000, 49, 0.5, -2]),
        (("1,5", "1.200", "1 200,25", "0,125"), None, [1.5, 1200, 1200.25, 0.125]),
        (("1,200.25", "1,500", "1'000"), ",", [1200.25, 1500, 1000]),
        (("5%", "12,5 %"), None, [0.05, 0.125]),
        (("1,250", "980"), ",", [1.25, 980]),
        (("1,250", "980"), ".", [1250, 980]),
        (("1.250", "980"), ",", [1250, 980]),
        (("1.250", "980"), None, [1.25, 980]),
    ],
)
def test_numbers_as_people_write_them(cells, decimal, expected):
    assert read_numbers(column(*cells), "x", "train", decimal).tolist() == expected


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (("980", "1,250"), r"row 1 .* '1,250', and it is unclear .*--decimal"),
        (("1.5", "2,5"), r"row 1 .* '2,5', and it is unclear"),
        (("1", "12 kg"), r"row 1 .* '12 kg', which is not a number"),
        (("1", None), r"row 1 .* is empty"),
        (("1", "NaN"), r"row 1 .* holds NaN"),
    ],
)
def test_what_is_no_clear_number_is_refused(cells, message):
    with pytest.raises(InputError, match=message):
        read_numbers(column(*cells), "x", "train")


def test_one_column_proves_the_mark_for_the_others():
    assert decimal_mark([column("1,250"), column("0,5"), column(3)], None) == ","
    assert decimal_mark([column("1,250"), column(0.5)], None) == "."
    assert decimal_mark([column("0,5"), column("0.5")], None) is None
