import pytest

from hf_clsp.answers.shown_cells import class_resaved_as, first_misfit


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["5,1", "1.234,57", "1.2E+05", "7"], ["5.14", "1234.5678", "123456", "007"]),
        (["02.01.2024", "01. Mai", "TRUE"], ["2024-01-02", "1.5", "True"]),
        (["cafÃ© au lait", "caf? noir", "??????", "'=sum"], ["café au lait", "café noir", "привет", "=sum"]),
    ],
)
def test_what_a_spreadsheet_does_to_a_cell_is_no_misfit(cells, expected):
    assert first_misfit(cells, expected, is_strict=True) is None


@pytest.mark.parametrize(
    ("cells", "expected", "strict", "lenient"),
    [
        (["1001", "1003", "1002"], ["1001", "1002", "1003"], 1, 1),
        (["5.1", "9.9", "3"], ["5.1", "4.2", "3"], 1, None),
        (["你好世界", "早上好", "谢谢"], ["你好世界", "再见了", "谢谢"], 1, None),
    ],
)
def test_another_lines_cell_is_a_misfit_and_so_is_a_strange_one_if_nothing_else_vouches(
    cells, expected, strict, lenient
):
    assert first_misfit(cells, expected, is_strict=True) == strict
    assert first_misfit(cells, expected, is_strict=False) == lenient


@pytest.mark.parametrize(
    ("cell", "name"),
    [("1.00E+03", "1e3"), ("1,5", "1.50"), ("0.5", "50%"), ("03:30:00 AM", "3:30"), ("2-Jan", "1-2"), ("2", None)],
)
def test_a_class_that_became_a_number_or_a_date_is_known_by_its_value(cell, name):
    classes = ["1e3", "1.50", "50%", "3:30", "1-2", "3-4"]
    assert class_resaved_as(cell, classes) == (name and classes.index(name))


def test_a_date_that_two_classes_could_have_become_is_not_guessed():
    assert class_resaved_as("2026-01-02", ["1-2", "2-1"]) is None
