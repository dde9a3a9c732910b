import pytest

from support import servers
from support.publishing import Site, configure


@pytest.fixture(params=["folder", "minio"])
def site(request, tmp_path):
    """The only target of the project in `tmp_path`."""
    site = Site.new(request.param, tmp_path)
    configure(tmp_path, site=site.settings)
    return site


@pytest.fixture
def folder(tmp_path):
    site = Site.new("folder", tmp_path)
    configure(tmp_path, site=site.settings)
    return site


@pytest.fixture
def dist(tmp_path):
    return tmp_path / "dist"


@pytest.fixture
def home(tmp_path, monkeypatch):
    """Keeps the user's own ~/.pypirc out."""
    folder = tmp_path / "home"
    folder.mkdir()
    monkeypatch.setenv("HOME", str(folder))
    return folder


@pytest.fixture
def signed_in(home, monkeypatch):
    monkeypatch.setenv("TWINE_USERNAME", servers.USER)
    monkeypatch.setenv("TWINE_PASSWORD", servers.PASSWORD)
