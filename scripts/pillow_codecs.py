"""Builds pillow's sdist with three codecs from `[dependencies]`, and then for a second Python.

Usage: .venv/bin/python scripts/pillow_codecs.py [--work DIR] [--python X.Y X.Y] [PLATFORM...]
The archives come from Debian's mirror, and are served on loopback for the first Python only.
"""

import argparse
import functools
import shutil
import sys
import tempfile
import threading
from contextlib import contextmanager
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from index_downloads import unpack_sdist
from project_runs import packager

from packager.provision import debian_archive

PLATFORMS = ("manylinux_2_28_x86_64", "musllinux_1_2_x86_64")
# By the name of Debian's source: a script of its own, CMake, and Autoconf with libtool.
RECIPES = {
    "zlib": """
commands = [["./configure", "--prefix={prefix}", "--static"], ["make", "install"]]
spdx = "Zlib"
""",
    "libjpeg-turbo": """
cmake = "."
define = { ENABLE_SHARED = false, WITH_SIMD = false, WITH_TURBOJPEG = false }
spdx = "IJG AND BSD-3-Clause AND Zlib"
license-files = ["LICENSE.md", "README.ijg"]
""",
    "libwebp": """
commands = [
  ["./configure", "--prefix={prefix}", "--disable-static", "--enable-libwebpmux"],
  ["make"],
  ["make", "install"],
]
spdx = "BSD-3-Clause"
""",
}
WORK = """
import io
from PIL import Image
for kind in ("PNG", "JPEG", "WEBP"):
    Image.linear_gradient("L").save(file := io.BytesIO(), kind)
    with Image.open(file) as read:
        assert read.format == kind and abs(read.convert("L").getpixel((9, 200)) - 200) < 4
"""
SETTINGS = f"""
licenses.extend-expression = true
smoke.imports = ["PIL.Image"]
smoke.skip-load = ["*/_imagingtk.*"]  # the Python for musl has no tkinter
smoke.commands = [["python", "-c", '''{WORK}''']]
"""


@contextmanager
def serving(folder):
    handler = functools.partial(SimpleHTTPRequestHandler, directory=folder)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def tables(folder, address):
    sources = {each.name: each for each in debian_archive.sources_in("stable")}
    for name, recipe in RECIPES.items():
        source = sources[name]
        archive = Path(shutil.copy(debian_archive.download(source.file, source.sha256), folder))
        where = f'url = "{address}/{archive.name}"\nsha256 = "{source.sha256}"'
        yield f"[dependencies.{name}]\n{where}{recipe}"


def build(root, platform, python, *, is_first):
    """Whether all is as it should be."""
    built = packager(root, "wheel", "--platform", platform, "--python", python)
    if "error" in built:
        print(platform, python, "FAILED:", built["error"])
        return False
    (wheel,) = built["wheels"]
    gates = {gate["name"]: gate["result"] for gate in wheel["gates"]}
    compiled = {k: round(v) for k, v in wheel["times"].items() if k.startswith("dependencies.")}
    licensed = {each["component"]: each["version"] for each in wheel["bundled"]}
    others = {name: result for name, result in gates.items() if result in {"warned", "failed"}}
    print(f"{platform}, Python {python}: smoke {gates['smoke']}; compiled, in seconds: {compiled}")
    print(f"  bundled: {licensed}; {others}", flush=True)
    is_proven = gates["smoke"] == "passed" if is_first else not compiled
    return is_proven and licensed.keys() >= RECIPES.keys() and "failed" not in gates.values()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("platforms", nargs="*", default=PLATFORMS)
    parser.add_argument("--python", nargs=2, default=("3.11", "3.12"))
    parser.add_argument("--work", type=Path)
    options = parser.parse_args()
    work = options.work or Path(tempfile.mkdtemp(prefix="pillow-codecs-"))
    root, (first, second) = unpack_sdist("pillow==13.0.0", work), options.python
    (archives := work / "archives").mkdir(exist_ok=True)
    with serving(archives) as address:
        settings = "\n".join([SETTINGS, *tables(archives, address)])
        (root / "packager.toml").write_text(settings, encoding="utf-8")
        sound = [build(root, each, first, is_first=True) for each in options.platforms]
    sound += [build(root, each, second, is_first=False) for each in options.platforms]
    return 0 if all(sound) else 1


if __name__ == "__main__":
    sys.exit(main())
