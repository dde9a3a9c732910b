"""Makes `.venv` hold packager at its tested versions; with `dev`, the test tools as well."""

import compileall
import fcntl
import hashlib
import os
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
VENV = ROOT / ".venv"
PINS = ROOT / "constraints.txt"


def run(*command: object) -> None:
    # The project's own output belongs on stdout alone, for the sake of --json.
    if subprocess.run([str(part) for part in command], cwd=ROOT, stdout=sys.stderr).returncode:
        sys.exit(f"Could not set up {VENV}: the step above failed.")


def create() -> None:
    python = VENV / "bin/python"
    run(sys.executable, "-m", "venv", "--clear", "--without-pip", VENV)
    # Debian's Python has pip or ensurepip only as separate packages, so either will do.
    if subprocess.run([python, "-m", "ensurepip"], capture_output=True).returncode == 0:
        pip = [python, "-m", "pip"]
    elif subprocess.run([sys.executable, "-m", "pip", "-V"], capture_output=True).returncode == 0:
        pip = [sys.executable, "-m", "pip", "--python", python]
    else:
        sys.exit("This Python has neither pip nor ensurepip. Install python3-venv or python3-pip.")
    run(*pip, "install", "-qq", "--disable-pip-version-check", "-c", PINS.name, "uv")


def install(with_tools: bool) -> None:
    if not ((VENV / "bin/uv").exists() and (VENV / "bin/python").exists()):
        create()
    if mirror := os.environ.get("PIP_INDEX_URL"):
        os.environ.setdefault("UV_DEFAULT_INDEX", mirror)
    uv = [VENV / "bin/uv", "pip", "install", "-q", "--compile-bytecode", "--python", VENV]
    run(*uv, "-c", PINS.name, "-e", ".[cross]", *(["--group", "dev"] if with_tools else []))


def main() -> None:
    if sys.version_info < (3, 11):  # noqa: UP036
        sys.exit("packager needs Python 3.11 or later. Set PYTHON to choose one.")
    with_tools = sys.argv[1:] == ["dev"]
    inputs = PINS.read_bytes() + (ROOT / "pyproject.toml").read_bytes() + bytes(ROOT)
    wanted = hashlib.sha256(inputs).hexdigest()
    stamp = VENV / (".dev-ready" if with_tools else ".ready")
    with (ROOT / ".venv.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not stamp.exists() or stamp.read_text() != wanted:
            print(f"Setting up {VENV}", file=sys.stderr)
            install(with_tools)
            stamp.write_text(wanted)
        # As an installer would, even where PYTHONDONTWRITEBYTECODE is set: it halves start-up.
        compileall.compile_dir(ROOT / "packager", quiet=2)


if __name__ == "__main__":
    main()
