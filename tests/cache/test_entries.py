import resource
import signal
from contextlib import contextmanager

import pytest

from packager.cache.entries import Key, StageCache
from packager.errors import FormatError
from packager.files import files_under
from support.cli import write_files

KEY = Key("compile", {"sources": 1})


@pytest.fixture
def work(tmp_path, monkeypatch):
    monkeypatch.setenv("PACKAGER_CACHE", str(tmp_path / "cache"))
    return write_files(tmp_path / "work", {"a": "small", "b": "large" * 100_000})


@contextmanager
def disk_full_at(size):
    """The kernel refuses to write past `size`, as a full disk does."""
    usual, handler = resource.getrlimit(resource.RLIMIT_FSIZE), signal.getsignal(signal.SIGXFSZ)
    signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, usual[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, usual)
        signal.signal(signal.SIGXFSZ, handler)


def test_a_full_disk_leaves_no_entry_and_no_half_file(work, tmp_path):
    cache = StageCache(work)
    with pytest.raises(OSError, match="too large"), disk_full_at(100_000):
        cache.store(KEY, None, [work / "a", work / "b"], {})
    assert cache.read(KEY) is None
    assert len(files_under(tmp_path / "cache")) == 1


def test_a_damaged_file_leaves_the_work_folder_untouched(work):
    cache = StageCache(work)
    entry = cache.store(KEY, None, [work / "a", work / "b"], {})
    cache.blob_path(entry.files["b"]["sha256"]).write_text("LARGE" * 100_000)
    (work / "a").write_text("newer")
    assert not cache.restore(KEY, entry)
    assert (files_under(work), (work / "a").read_text()) == (["a", "b"], "newer")


def test_an_entry_moves_with_its_work_folder_and_spares_namesakes(work, tmp_path):
    StageCache(work).store(KEY, [f"{work}/a", f"{work}-other/a"], [work / "a"], {})
    elsewhere = StageCache(tmp_path / "elsewhere")
    entry = elsewhere.read(KEY)
    assert entry.value == [f"{tmp_path}/elsewhere/a", f"{work}-other/a"]
    assert elsewhere.restore(KEY, entry)
    assert (tmp_path / "elsewhere/a").read_text() == "small"


def test_an_entry_cannot_write_outside_the_work_folder(work, tmp_path):
    cache = StageCache(work)
    entry = cache.store(KEY, None, [work / "a"], {})
    files = {"out": {"link": str(tmp_path)}, "out/escaped": entry.files["a"]}
    with pytest.raises(FormatError, match="outside its work folder"):
        cache.restore(KEY, type(entry)(None, files, {}))
    assert not (tmp_path / "escaped").exists()
