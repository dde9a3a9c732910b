import pytest

from support.cli import write_files

# A backend of a few lines, so that a build takes no download and almost no time.
BACKEND = """
import os, subprocess, tarfile, zipfile
from pathlib import Path

VERSION = Path("VERSION").read_text().strip()
METADATA = f"Metadata-Version: 2.4\\nName: NAME\\nVersion: {VERSION}\\n"
INFO = f"NAME-{VERSION}.dist-info"

def prepare_metadata_for_build_wheel(folder, config_settings=None):
    Path(folder, INFO).mkdir()
    Path(folder, INFO, "METADATA").write_text(METADATA)
    return INFO

def build_sdist(folder, config_settings=None):
    Path("PKG-INFO").write_text(METADATA)
    with tarfile.open(Path(folder, f"NAME-{VERSION}.tar.gz"), "w:gz") as archive:
        for name in ["PKG-INFO", *Path("MANIFEST").read_text().split()]:
            archive.add(name, f"NAME-{VERSION}/{name}")
    return f"NAME-{VERSION}.tar.gz"

def build_wheel(folder, config_settings=None, metadata_directory=None):
    from wheel.wheelfile import WheelFile

    name = f"NAME-{VERSION}-py3-none-any.whl"
    with WheelFile(Path(folder, name), "w") as wheel:
        wheel.writestr("demo/__init__.py", f"BUILD = 'made with {os.environ.get('TOOLS')}'")
        wheel.writestr(f"{INFO}/METADATA", METADATA)
        wheel.writestr(f"{INFO}/WHEEL", "Wheel-Version: 1.0\\nTag: py3-none-any\\n")
        if Path("own.c").exists():
            subprocess.check_call([os.environ["CC"], "-shared", "-fPIC", "own.c", "-o", "own.so"])
            wheel.write("own.so", "demo/libown.so")
    return name
"""
FILES = {
    "pyproject.toml": '[build-system]\nrequires = ["wheel"]\nbuild-backend = "backend"\n'
    'backend-path = ["."]\n',
    "VERSION": "1.0",
    "MANIFEST": "pyproject.toml backend.py VERSION LICENSE own.c own.h",
    "LICENSE": "Use it freely.",
    "own.c": '#include "own.h"\nint own(void) { return ANSWER; }',
    "own.h": "#define ANSWER 42",
}


@pytest.fixture
def new_project(tmp_path):
    def make(settings, files=None, name="demo"):
        backend = {"backend.py": BACKEND.replace("NAME", name), "packager.toml": settings}
        return write_files(tmp_path / "project", FILES | backend | (files or {}))

    return make
