"""The example, from source to an index and a bucket and back."""

import os
import re
import shutil
import subprocess
import sys

import pytest

from support import servers
from support.cli import REPOSITORY, packager
from support.finishing import run_python
from support.git import commit_all
from support.projects import BYTES_ONLY, another_cache, build, make_project

PRODUCT = "import matmul; print(matmul.multiply([[1, 2], [3, 4]], [[5, 6], [7, 8]]))"
WORK_FILES = shutil.ignore_patterns(".packager", "dist", "published")


@pytest.fixture
def example(tmp_path):
    root = shutil.copytree(REPOSITORY / "examples/matmul", tmp_path / "matmul", ignore=WORK_FILES)
    commit_all(root)
    return root


def tool_says(*arguments):
    return subprocess.check_output([sys.executable, "-m", *arguments], text=True)


def enabled(record):
    return {name for name, on in record["features"].items() if on}


def test_cpu_and_native_pass_every_gate_and_come_back_through_pip(example, tmp_path):
    ran = build(example, "cpu", "native", gates=["--strict", "--tier", "quick"]).ran
    cpu, native = ran.json["wheels"]
    assert (enabled(cpu), enabled(native)) == ({"BLAS_OPEN", "OPENMP"}, set())
    assert {"libopenblas.so.0", "libgomp.so.1"} <= {each["library"] for each in cpu["bundled"]}
    assert native["file"].startswith("matmul_example_native-")
    for wheel in (cpu, native):
        tool_says("twine", "check", "--strict", wheel["path"])
        shown = " ".join(tool_says("auditwheel", "show", wheel["path"]).split())
        assert int(re.search(r'following platform tag: "manylinux_2_(\d+)', shown)[1]) <= 28

    index, bucket = servers.pypiserver(), servers.moto().bucket()
    targets = ["--to", index.upload_url, "--to", bucket.url]
    packager("publish", "--partial", *targets, cwd=example, env=index.env | bucket.server.env)
    sources = {
        "matmul-example": index.index_url,
        "matmul-example-native": bucket.http_url + "/simple/",
    }
    for name, url in sources.items():
        pip = [sys.executable, "-m", "pip", "--isolated", "install", "--no-cache-dir", "-i", url]
        env = os.environ | {"PIP_CONFIG_FILE": os.devnull}
        subprocess.run([*pip, "--target", tmp_path / name, name], env=env, check=True)
        assert run_python(tmp_path / name, PRODUCT).stdout == "[[19.0, 22.0], [43.0, 50.0]]\n"


def test_the_same_commit_gives_the_same_bytes_anywhere(example, tmp_path):
    here = build(example, "--jobs", 1, gates=BYTES_ONLY)
    elsewhere = shutil.copytree(example, tmp_path / "autre côté/checkout", ignore=WORK_FILES)
    env = another_cache(tmp_path / "autre côté/cache") | {
        "TZ": "Asia/Kathmandu",
        "PYTHONHASHSEED": "7",
    }
    usual = os.umask(0o077)
    try:
        there = build(elsewhere, "--jobs", 3, gates=BYTES_ONLY, env=env)
    finally:
        os.umask(usual)
    assert "compile" in there.stages
    assert there.record["sha256"] == here.record["sha256"]


def test_the_cuda_wheel_is_thin_and_finds_its_runtime_in_nvidias_wheel(example):
    built = build(example, "cu130")
    assert enabled(built.record) == {"CUDA"}
    assert {built.gate(name)["result"] for name in ("cuda", "smoke", "isolation")} == {"passed"}
    assert not any("cudart" in name for name in built.members)
    metadata = built.read("matmul_example_cu130-1.0.0.dist-info/METADATA")
    assert b"Requires-Dist: nvidia-cuda-runtime" in metadata
    assert "libcudart.so.13" in built.elf("matmul/lib/libmatmul.so").needed


def test_a_project_that_ignores_the_request_for_cuda_fails(tmp_path):
    gate = build(make_project(tmp_path), "cu130", code=1).gate("cuda")
    assert gate["result"] == "failed"
    assert not list(tmp_path.glob("dist/*.whl"))
