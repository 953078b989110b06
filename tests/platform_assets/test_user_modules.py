"""The files in `modules`, and what they import from beside them."""

import sys

import pytest

from platform_assets.user_modules import user_modules
from resources.settings.load import load_settings
from tests.sandbox import Sandbox


@pytest.fixture(autouse=True)
def own_path(monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))


def loaded(project):
    project.configure(events={"source": "events"}, modules=["mine.py"])
    [module] = user_modules(load_settings(project.file))
    return module


def test_a_module_that_extends_the_path_keeps_its_helpers_from_other_projects(tmp_path):
    added = str(tmp_path / "libraries")
    for name in ("one", "two"):
        project = Sandbox(tmp_path / name)
        project.write("mine.py", f"import sys, helpers\nsys.path.append({added!r})")
        project.write("helpers.py", f"NAME = {name!r}")
        assert name == loaded(project).module.helpers.NAME
        assert sys.path[-1] == added


@pytest.mark.parametrize("is_regular_package", [True, False])
def test_an_edit_in_a_folder_of_helpers_is_seen(project, is_regular_package):
    project.write("mine.py", "from tools.money import rates")
    for name in ("tools", "tools/money") if is_regular_package else ():
        project.write(f"{name}/__init__.py", "")
    for rate in (1, 2):
        file = project.write("tools/money/rates.py", f"VAT = {rate}")
        mine = loaded(project)
        assert rate == mine.module.rates.VAT and file in mine.sources
