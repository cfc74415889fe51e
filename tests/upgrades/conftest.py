import pytest


@pytest.fixture
def sqlite_template(tmp_path_factory):
    """An empty file, since a released program must be able to create its own tables there."""
    (path := tmp_path_factory.mktemp("empty") / "registry.db").touch()
    return path
