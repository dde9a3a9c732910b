import pytest

import packager
from support.projects import make_project

QUICK = ["oldest-libc", "baseline-cpu"]


def test_build_prove_and_publish_from_python(tmp_path, capfd):
    root, site = make_project(tmp_path / "project"), str(tmp_path / "site")
    (wheel,) = packager.build_wheels(root, variants="native", skip=QUICK)
    assert (wheel.variant, wheel.path.parent) == ("native", root / "dist")

    checked = packager.check_wheel(wheel.path, root, settings=["limits.max-size=100"])
    assert [gate.name for gate in checked if gate.result == "failed"] == ["size"]
    with pytest.raises(packager.PublishRefusedError, match="size"):
        packager.publish_files(root, files=[wheel.path], to=[site])

    assert all(gate.result != "failed" for gate in packager.check_wheel(wheel.path, root))
    smoked = {gate.name: gate.result for gate in packager.smoke_wheel(wheel.path, root, skip=QUICK)}
    assert smoked["smoke"] == "passed"
    for action in ("upload", "skip"):
        (upload,) = packager.publish_files(root, files=[wheel.path], to=[site])
        assert (upload.file, upload.action) == (wheel.path.name, action)
    assert capfd.readouterr() == ("", "")


def test_errors_carry_the_fact_and_the_exit_code(tmp_path):
    root = make_project(tmp_path, settings='compile.commands = [["false"]]')
    with pytest.raises(packager.BuildError, match="'false' exited with status 1") as failure:
        packager.build_wheels(root)
    assert failure.value.exit_code == 1
    with pytest.raises(packager.UsageError, match="Did you mean 'native'"):
        packager.build_wheels(root, variants=["nativ"])


def test_every_export_is_there_and_nothing_else_is():
    assert all(callable(getattr(packager, name)) for name in packager.__all__)
    assert not hasattr(packager, "BuildOptions")
