from support.cli import packager
from support.projects import (
    BYTES_ONLY,
    CMAKE_SETTINGS,
    COMMAND_SETTINGS,
    QUICK,
    build,
    make_project,
    refusal,
)

CMAKE = {"CMakeLists.txt": "project(demo C)\nadd_library(demo SHARED demo.c)\n"}


def test_one_failure_does_not_stop_the_others_and_twins_draw_a_warning(tmp_path):
    files = {"variants/broken.toml": 'compile.commands = [["false"]]', "variants/third.toml": ""}
    settings = 'variants = ["broken", "cpu", "native", "third"]' + COMMAND_SETTINGS
    ran = build(make_project(tmp_path, files, settings), "--all", gates=BYTES_ONLY, code=1).ran
    assert [job["ok"] for job in ran.json["jobs"]] == [False, True, True, True]
    names = sorted(path.name.split("-")[0] for path in tmp_path.glob("dist/*.whl"))
    assert names == ["demo", "demo_native", "demo_third"]
    assert ran.stderr.count("have identical binaries") == 1


def test_fail_fast_ends_the_jobs_that_are_running(tmp_path):
    files = {
        "variants/broken.toml": 'compile.commands = [["false"]]',
        "variants/endless.toml": 'compile.commands = [["sleep", "3000"]]',
    }
    said = refusal(make_project(tmp_path, files), "endless", "broken", "--fail-fast", "--jobs", 2)
    assert "2 of 2 jobs failed" in said
    assert "Stopped before" in said


def test_an_unused_define_fails_a_variant_and_only_warns_for_the_project(tmp_path):
    files = CMAKE | {"variants/fast.toml": "define.USE_FSAT = true"}
    root = make_project(tmp_path, files, CMAKE_SETTINGS + "define.EVERYWHERE = true")
    assert "USE_FSAT" in refusal(root, "fast")
    gate = build(root).gate("features")
    assert (gate["result"], "EVERYWHERE" in gate["detail"]) == ("warned", True)


def test_the_presets_change_the_code_and_keep_their_symbols(tmp_path):
    source = """
int answer(void) {
#if defined __SANITIZE_ADDRESS__
    static volatile int slot[1] = {3};
    return slot[0];
#elif !defined __OPTIMIZE__
    return 2;
#elif defined __AVX2__
    return 1;
#else
    return 0;
#endif
}"""
    root = make_project(tmp_path, CMAKE | {"demo.c": source}, CMAKE_SETTINGS)
    for variant, answer in (("avx2", 1), ("debug", 2), ("asan", 3)):
        check = ["python", "-c", f"import demo; assert demo.lib.answer() == {answer}"]
        built = build(root, variant, "--set", f"smoke.commands={[check]}")
        assert built.gate("smoke")["result"] == "passed"
        symbols = ".debug_info" in built.elf("demo/lib/libdemo.so").sections
        assert symbols == (variant != "avx2")


def test_the_host_toolchain_takes_the_oldest_tag_that_is_true(tmp_path):
    source = "#include <sys/random.h>\nint answer(void) { char c; return getrandom(&c, 1, 0); }"
    root = make_project(tmp_path, {"demo.c": source}, COMMAND_SETTINGS + 'toolchain.kind = "host"')
    built = build(root)
    assert "-manylinux_2_26_" in built.path.name
    assert built.record["toolchain"]["kind"] == "host"


def test_bad_options_are_refused_before_anything_is_done(tmp_path):
    root = make_project(tmp_path)
    for options, said in (
        (["--skip", "smoek"], "smoke"),
        (["--tier", "quick"], "[tests.quick]"),
        (["--build-tag", "one"], "--build-tag"),
        (["--out", "demo.c/wheels"], "not a folder that wheels can be written to"),
        (["--baseline", "absent.whl"], "is not a file"),
        (["--no-cache", "--no-compile"], "rule each other out"),
    ):
        assert said in packager("wheel", *QUICK, *options, cwd=root, code=2).stderr
    assert not (root / ".packager").exists()
