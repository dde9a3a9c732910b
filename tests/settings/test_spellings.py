"""Settings as people really write and save them."""

import pytest

from support.planning import job_for, refusal

CLEAN = '# Démo\npython = ["3.10"]\n\n[env]\nGREETING = "café"\n'


@pytest.mark.parametrize(
    ("written", "clean"),
    [
        (CLEAN.encode("utf-8-sig"), CLEAN),
        (CLEAN.encode("utf-16"), CLEAN),
        (CLEAN.replace("\n", "\r\n"), CLEAN),
        ("conflict_guard = true", "conflict-guard = true"),
        ("[Toolchain]\nCXX_RUNTIME = 'Static'", "toolchain.cxx-runtime = 'static'"),
        ("toolchain.extend_packages = 'zlib'", "toolchain.packages = ['zlib']"),
        ("variants = 'NATIVE'", "variants = ['native']"),
        ("default-variant = 'Native'", "default-variant = 'native'"),
        ("define.USE_X = 'ON'", "define.USE_X = true"),
        ("define.USE_X = 'True'", "define.USE_X = true"),
        ("define.USE_X = 'off'", "define.USE_X = false"),
        ("define.LEVEL = 1", "define.LEVEL = '1'"),
        ("define.RATE = 1.50", "define.RATE = '1.50'"),
        ("define.KINDS = ['a', 2]", "define.KINDS = 'a;2'"),
        ("python = 3.10", "python = ['3.10']"),
        ("python = [3.10, 3.9]", "python = ['3.10', '3.9']"),
        ("env.N = 4", "env.N = '4'"),
        ("limits.max-size = '100MB'", "limits.max-size = 100_000_000"),
        ("limits.max-size = '100 MiB'", "limits.max-size = 104_857_600"),
        ("limits.max-size = '1.5\u00a0gb'", "limits.max-size = 1_500_000_000"),
        ("cuda.architectures = [80, 'sm_90', 12.0]", "cuda.architectures = ['80', '90', '120']"),
        ("toolchain.compiler = 'GCC-13'", "toolchain.compiler = 'gcc=13'"),
        ("compile.build-type = 'release'", "compile.build-type = 'Release'"),
        ("platforms = 'manylinux2014_x86_64'", "platforms = ['manylinux_2_17_x86_64']"),
        ("[waive]\ngate = 'size'\nreason = 'r'", "[[waive]]\ngate = 'size'\nreason = 'r'"),
    ],
)
def test_a_usual_spelling_means_what_the_clean_one_does(tmp_path, written, clean):
    expected = job_for(tmp_path, clean).settings
    assert expected.to_json(defaults=False)
    assert job_for(tmp_path, written).settings == expected


@pytest.mark.parametrize(
    ("written", "cause"),
    [
        (CLEAN.encode("latin-1"), "line 1 is not UTF-8"),
        ("naming =\u00a0'local'", "at the no-break space"),
        ("naming = \u201clocal\u201d", "at the left double quotation mark"),
        ("```toml\nnaming = 'local'\n```", "in '```toml'"),
        ("define.USE_X = ON", "(at line 1, column 16), in 'define.USE_X = ON'"),
        ("python = ['3.10',", "at end of document"),
        ("[tool.packager]\nnaming = 'local'", "leave that prefix out"),
        ("limits.max-size = '100M'", 'either "100 MB" (powers of 1000) or "100 MiB"'),
        ("limits.max-size = '1,5 GB'", "is not a size"),
        ("python = 3.1", "'3.1' is no Python version"),
        ("smoke.commands = ['python -V']", "never pass through a shell"),
        ("smoke.commands = [[]]", "needs at least a program"),
        ("cuda.architectures = 'native'", "never detected from the machine"),
        ("conflict-guard = true\nconflict_guard = false", "two spellings"),
        ("[smoke]\nnaming = 'local'", "move it above the first table"),
        ("packages = 'zlib'\nstrip = 'none'", "Did you mean 'repair.strip'?"),
        ("extend-naming = 'local'", "is not a list"),
        ("platform = 'manylinux_2_28_x86_64'", "Did you mean 'platforms'?"),
        ("[platform.aarch64]\nnaming = 'local'", 'write a whole tag, or "*aarch64*"'),
        ("env.'A=B' = 'c'", "cannot be the name of an environment variable"),
        ('compile.commands = [["a\\u0000"]]', "compile.commands: holds a NUL"),
        ("layout.files.'../up' = 'x'", "not a folder inside the wheel"),
        ("repair.rpath = '/usr/lib'", "starts with $ORIGIN"),
        ("minimum-version = '999'", "need packager 999"),
        ("toolchain = 'host'", "toolchain: should be a table"),
    ],
)
def test_what_is_unclear_is_refused_with_its_cause(tmp_path, written, cause):
    message = refusal(tmp_path, written)
    assert "packager.toml: " in message
    assert cause in message


def test_a_syntax_error_does_not_show_a_password(tmp_path):
    assert "hunter2" not in refusal(tmp_path, "publish.a.url = https://me:hunter2@127.0.0.1/")


@pytest.mark.parametrize("name", ["Packager.toml", "packager.toml.txt", ".packager.toml"])
def test_a_misnamed_file_is_not_passed_over(tmp_path, name):
    assert f"{name}: is read only as" in refusal(tmp_path, {name: "naming = 'local'"})


def test_a_variant_file_may_come_from_windows(tmp_path):
    files = {"variants/CPU.TOML": "# Très vite\r\ndefine.FAST = true\r\n".encode("utf-16")}
    job = job_for(tmp_path, files, "Cpu")
    assert job.settings.define == {"FAST": True}
    assert job.variant.description == "Très vite"
