import sys

import pytest

from hf_clsp.core.errors import InputError
from hf_clsp.core.plugins import import_class


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    (tmp_path / "deep").mkdir()
    for name in ("my_plugin.py", "deep/my_file.py", "deep/json.py"):
        (tmp_path / name).write_text(f"class Mine:\n    place = {name!r}\n")
    (tmp_path / "my_broken.py").write_text("import not_installed_anywhere\n")
    yield tmp_path
    for name in ("my_plugin", "my_file"):
        sys.modules.pop(name, None)


def test_a_class_is_found_in_the_current_folder_and_by_its_file(folder):
    assert import_class("my_plugin:Mine").place == "my_plugin.py"
    assert import_class("deep/my_file.py:Mine").place == "deep/my_file.py"


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("my_plugin:mine", "has no class 'mine'. It defines 'Mine'"),
        ("my_plugin:", "Write module:Class"),
        ("my_broken:Mine", "No module named 'not_installed_anywhere'"),
        ("absent.py:Mine", "There is no file"),
        ("deep/json.py:Mine", "already called 'json'"),
    ],
)
def test_a_wrong_name_gets_its_cause(folder, name, message):
    with pytest.raises(InputError, match=message):
        import_class(name)
