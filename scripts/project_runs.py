"""What the scripts that build outside projects share."""

import argparse
import json
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path


def packager(root, *arguments, log=None):
    """What the command prints as JSON. Its progress goes to `log`, or else to the terminal."""
    command = [sys.executable, "-P", "-m", "packager", *arguments, "--json"]
    output = subprocess.run(command, cwd=root, stdout=subprocess.PIPE, stderr=log).stdout
    return json.loads(output) if output else {"error": {"fact": "It printed nothing.", "cure": ""}}


@contextmanager
def chosen_projects(description, known):
    """The names that the command line gives, or else all, and the folder to build them in."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(known))
    parser.add_argument("--work", type=Path, help="keep the builds here")
    options = parser.parse_args()
    if unknown := set(options.names) - set(known):
        parser.error(f"no such project: {', '.join(sorted(unknown))}")
    with tempfile.TemporaryDirectory() as scratch:
        work = (options.work or Path(scratch)).resolve()
        work.mkdir(parents=True, exist_ok=True)
        yield options.names or list(known), work
