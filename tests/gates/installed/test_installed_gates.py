"""install, smoke, float-mode, features and gpu."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from packager.gates.request import BuildEvidence
from packager.gates.running import run_gates
from packager.gates.table import INSTALLED_GATES
from packager.machines.choice import MachineChoice
from packager.machines.installer import NoWheelsError
from packager.machines.machine import Machine
from packager.platforms import host_arch
from packager.pythons import Python
from packager.wheels.modules import top_modules
from support.gates import ADD, LOADER, USE, expect
from support.wheels import PLATFORM

CUDA = {"variant": "cu130", "cuda": "13.0"}
FEATURES = """
import types
def mapping(): return {"BLAS": True, "CUDA": 0, "OPENMP": "OFF"}
def objects(): return [types.SimpleNamespace(name=b"BLAS", enabled=True)]
class Name(str):
    __repr__, __str__ = lambda self: "<name>", lambda self: self
def names(): return {Name("BLAS"): True}
def nonsense(): return 7
"""


def test_a_sound_wheel_passes_every_gate(bench):
    request = bench.request(INSTALLED_GATES, {"smoke": USE})
    results = run_gates(bench.wheel(facts={}), request, Python.running()).results
    assert [gate.name for gate in results] == list(INSTALLED_GATES)
    assert {gate.name: gate.result for gate in results} == dict.fromkeys(
        INSTALLED_GATES, "passed"
    ) | dict.fromkeys(
        ["links-to", "programs", "free-threading", "lowest-requirements", "features", "gpu"],
        "not-applicable",
    ), results
    assert {gate.python for gate in results} == {Python.running()}
    assert not list(request.work.iterdir())


def test_runs_side_by_side_share_one_request(bench):
    request = bench.request(["smoke"], {"smoke": USE})
    labelled = bench.wheel(filename=f"demo-1.0-py3-none-{PLATFORM}-cu130.whl")
    wheels = [labelled, bench.wheel(bench.library(ADD.replace("+", "-")))]
    with ThreadPoolExecutor(2) as pool:
        runs = pool.map(lambda wheel: run_gates(wheel, request, Python.running()), wheels)
    smoked = [gate.result for run in runs for gate in run.results if gate.name == "smoke"]
    assert smoked == ["passed", "failed"]


def test_a_failure_is_explained_though_the_wheel_hides_standard_modules(bench):
    first = "import sys\nsys.path.insert(0, __path__[0])\nraise ValueError('no \\xe9\\udc80 here')"
    hiding = {f"demo/{name}.py": "1 / 0" for name in ("re", "token", "traceback")}
    wheel = bench.wheel(files={"demo/__init__.py": first, **hiding})
    expect(bench.smoke("smoke", wheel), "failed", "import demo", "ValueError: no é")


def test_a_requirement_that_cannot_be_met_fails_install(bench):
    links = bench.companion("helper", {"helper.py": ""})
    smoke = {"find-links": [links], "index-url": bench.folder.as_uri(), "imports": ["helper"]}

    def gates(requirement):
        wheel = bench.wheel(metadata=f"Requires-Dist: {requirement}\n")
        return bench.smoke(["install", "smoke"], wheel, {"smoke": smoke})

    install, imported = gates("helper>=2")
    expect(install, "failed", "helper>=2")
    expect(imported, "not-run", "see `install`")
    assert [gate.result for gate in gates("helper")] == ["passed", "passed"]


def test_a_wheel_for_another_system_is_not_run(bench):
    wheel = bench.wheel(b"unread", platform="macosx_11_0_arm64")
    install, smoke = bench.smoke(["install", "smoke"], wheel)
    expect(install, "not-run", "cannot run a wheel for macosx_11_0_arm64", "completes the record")
    expect(smoke, "not-run", "macosx_11_0_arm64")


@pytest.mark.parametrize(
    ("files", "words"),
    [
        ({"demo/__init__.py": "import absent"}, ["import demo failed", "No module named 'absent'"]),
        ({"demo/__init__.py": "raise SystemExit(0)"}, ["import demo failed"]),
        ({"demo/__init__.py": "import os; os._exit(0)"}, ["import demo exited with status 0"]),
        (
            {"demo/__init__.py": "import ctypes; ctypes.string_at(0)"},
            ["demo was killed by SIGSEGV"],
        ),
        (
            {"demo/__init__.py": "import atexit, os; atexit.register(os.abort)"},
            ["leaving", "SIGABRT"],
        ),
        ({"demo.pth": "import os; os.abort()"}, ["starting Python was killed by SIGABRT"]),
    ],
)
def test_a_failing_import_is_reported(bench, files, words):
    expect(bench.smoke("smoke", bench.wheel(files=files)), "failed", *words)


def test_a_hang_is_ended_and_reported_with_its_signal(bench):
    sleep = "import time; time.sleep(600)"
    hanging = bench.wheel(files={"demo/__init__.py": sleep})
    gate = bench.smoke("smoke", hanging, {"smoke": {"timeout": 1}})
    expect(gate, "failed", "within 1 s, and was killed by SIGALRM", '__init__.py", line 1')
    tier = {"tests": {"slow": {"commands": [["python", "-c", sleep]], "timeout": 0.5}}}
    gate = bench.smoke("tests.slow", bench.wheel(), tier, tiers=("slow",))
    expect(gate, "failed", "within 0.5 s, and was killed by SIGTERM")


def test_default_imports_follow_the_listing():
    members = [
        *("demo/__init__.py", "demo/sub/__init__.py", "single.py", "fast.abi3.so", "libplain.so"),
        *("tests/__init__.py", "docs/conf.py", "examples/a.py", "demo.libs/libx.so", "setup.py"),
        *("space/inner/__init__.py", "demo-1.data/platlib/moved.py", "demo-1.data/scripts/run.py"),
    ]
    assert top_modules(members) == ["demo", "fast", "moved", "single", "space.inner"]


@pytest.mark.parametrize("member", ["demo/libdemo.so", "demo/plugins/libfast.so"])
def test_flush_to_zero_is_noticed(bench, member):
    wheel = bench.wheel(files={member: bench.library(ADD, "-ffast-math", "-l:crtfastmath.o")})
    expect(bench.smoke("float-mode", wheel), "failed", f"{member}: ", "flush-to-zero")


@pytest.mark.parametrize(
    ("source", "wanted", "result", "shown"),
    [
        ("mapping", {"BLAS": True, "CUDA": False, "OPENMP": False}, "passed", "on: BLAS"),
        ("objects", {"BLAS": True}, "passed", "on: BLAS"),
        ("names", {"BLAS": True}, "passed", ""),
        ("mapping", {"CUDA": True}, "failed", "CUDA is off, and [features] wants it on"),
        ("mapping", {"BLAS": False}, "failed", "BLAS is on"),
        ("mapping", {"CUDAA": False}, "failed", "no feature 'CUDAA'. Did you mean 'CUDA'?"),
        ("nonsense", {}, "failed", "neither a mapping"),
        ("absent", {}, "failed", "AttributeError"),
    ],
)
def test_features_must_match(bench, source, wanted, result, shown):
    settings = {"smoke": {"features": f"demo.runtime:{source}"}, "features": wanted}
    smoked = bench.smoked(["features"], bench.wheel(files={"demo/runtime.py": FEATURES}), settings)
    expect(next(gate for gate in smoked.results if gate.name == "features"), result, shown)
    if source == "mapping":
        assert smoked.features == {"BLAS": True, "CUDA": False, "OPENMP": False}


def test_an_unused_define_fails_if_it_is_the_variants_own(bench):
    own = BuildEvidence(unused_own_defines=("USE_CUDAA",))
    expect(bench.smoke("features", bench.wheel(), evidence=own), "failed", "USE_CUDAA")
    general = BuildEvidence(unused_project_defines=("USE_CUDAA",))
    expect(bench.smoke("features", bench.wheel(), evidence=general), "warned", "USE_CUDAA")


@pytest.mark.parametrize(
    ("devices", "code", "result"),
    [(0, "pass", "not-run"), (1, "pass", "passed"), (1, "1/0", "failed")],
)
def test_gpu_commands_run_only_with_a_device(bench, monkeypatch, devices, code, result):
    stand_in = (
        f"int cuInit() {{ return 0; }} int cuDeviceGetCount(int *n) {{ *n = {devices}; return 0; }}"
    )
    driver = bench.library(stand_in, soname="libcuda.so.1")
    monkeypatch.setenv("LD_LIBRARY_PATH", str(driver.parent))
    wheel = bench.wheel(bench.library(ADD, driver), facts=CUDA)
    settings = {"smoke": {"gpu-commands": [["python", "-c", f"import demo; {code}"]]}}
    gpu, isolation = bench.smoke(["gpu", "isolation"], wheel, settings)
    expect(gpu, result)
    expect(isolation, "passed")


def test_gpu_is_never_a_pass_when_nothing_ran(bench):
    expect(bench.smoke("gpu", bench.wheel(facts=CUDA)), "not-run", "smoke.gpu-commands")
    settings = {"smoke": {"gpu-commands": [["false"]]}}
    expect(bench.smoke("gpu", bench.wheel(facts={}), settings), "not-applicable")


def test_address_sanitizer_is_preloaded(bench):
    from support.wheels import _compilers

    source = "#include <stdlib.h>\nint peek(int at) { int *p = calloc(2, 4); return p[at]; }"
    library = bench.library(source, "-fsanitize=address", "-Wl,-rpath,$ORIGIN/../demo.libs")
    graft = {"demo.libs/libasan.so.8": _compilers() / "lib/libasan.so.8"}
    wheel = bench.wheel(library, graft | {"demo/__init__.py": LOADER})

    def peeking(at):
        return {"smoke": {"commands": [["python", "-c", f"import demo; demo.lib.peek({at})"]]}}

    smoke, cpu = bench.smoke(["smoke", "baseline-cpu"], wheel, peeking(1))
    expect(smoke, "passed")
    expect(cpu, "not-run", "AddressSanitizer")
    expect(bench.smoke("smoke", wheel, peeking(2)), "failed", "heap-buffer-overflow")


def test_a_standard_module_that_the_machines_python_lacks_is_no_fault(bench, monkeypatch):
    wheel = bench.pack({"demo/__init__.py": "import sys; sys.modules['_ssl'] = None; import ssl"})
    expect(bench.smoke("smoke", wheel), "failed", "_ssl")
    monkeypatch.setattr(Machine, "lacks_module", lambda self, name: name == "_ssl")
    expect(bench.smoke("smoke", wheel), "not-run", "needs _ssl")


def test_libraries_are_still_loaded_where_the_requirements_have_no_wheels(bench, monkeypatch):
    class Rare(Machine):
        """In place of a Python for musl, which takes minutes to compile."""

        has_few_wheels = True

        def install(self, *arguments):
            raise NoWheelsError("what it requires has no wheels")

    monkeypatch.setattr(MachineChoice, "usual", lambda self: Rare())
    library = bench.cross(f"{host_arch()}-linux-musl")
    wheel = bench.foreign_wheel(f"musllinux_1_2_{host_arch()}", library)
    install, isolation = bench.smoke(["install", "isolation"], wheel)
    expect(install, "not-run", "has no wheels", "smoke.find-links")
    expect(isolation, "passed", "1 of 1")
