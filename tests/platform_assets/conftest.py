import pytest

from tests.deployed import local_tables


@pytest.fixture(scope="module")
def local(tmp_path_factory):
    return local_tables(tmp_path_factory.mktemp("local") / "project")
