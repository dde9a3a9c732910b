"""What only a whole build can tell the gates: compile commands, and options that CMake ignored."""

from support.projects import CMAKE_SETTINGS, build, make_project, skipping

CMAKE = """
cmake_minimum_required(VERSION 3.20)
project(demo C)
include(CheckCCompilerFlag)
check_c_compiler_flag(-march=native CAN_TUNE)
option(TUNE "" OFF)
add_library(demo SHARED demo.c)
if(TUNE)
  target_compile_options(demo PRIVATE -march=native)
endif()
"""
SETTINGS = f"""{CMAKE_SETTINGS}
define.SPARE = true
tests.quick.commands = [["python", "-c", "import demo"]]
"""
FILES = {
    "CMakeLists.txt": CMAKE,
    "variants/tuned.toml": "define = { TUNE = true, USE_CUDAA = true }",
    "variants/cpu.toml": 'tests.quick.extend-commands = [["python", "-c", "pass"]]',
}
GATES = skipping("oldest-libc", "metadata")


def test_tuning_for_the_builder_and_a_misspelt_option_keep_a_wheel_out_of_dist(tmp_path):
    root = make_project(tmp_path, FILES, SETTINGS)
    said = build(root, "tuned", gates=GATES, code=1).ran.output
    assert "tune for the builder's processor: 1" in said
    assert "the variant defines USE_CUDAA, which the build never read" in said
    assert not list(root.glob("dist/*.whl"))

    sound = build(root, "cpu", "--tier", "quick", gates=GATES)
    assert sound.gate("baseline-cpu")["result"] == "passed"
    assert sound.gate("features")["result"] == "warned"
    assert "the project defines SPARE" in sound.gate("features")["detail"]
    assert sound.gate("tests.quick")["detail"] == "commands: 2"
