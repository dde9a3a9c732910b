"""`packager report`."""

from collections.abc import Sequence
from pathlib import Path

import click

from packager import events
from packager.cli.invocation import Invocation, command
from packager.errors import UsageError
from packager.files import human_size, write_atomically


@command("report")
@click.argument("wheels", nargs=-1, metavar="[WHEEL]...")
@click.option("--bundle", is_flag=True, help="Write a zip archive of the page, records and logs.")
@click.option("--out", metavar="FILE", help="By default .packager/report.html, or report.zip.")
def report_command(
    invocation: Invocation, wheels: Sequence[str], bundle: bool, out: str | None
) -> None:
    """Write one HTML page about a release.

    With no wheels named, it is those in dist/ and those that a gate refused.
    """
    from packager.report.bundle import write_bundle
    from packager.report.page import render_page
    from packager.report.release import Release, find_logs, read_release, read_wheels

    work, suffix = _work_folder(invocation), ".zip" if bundle else ".html"
    path = invocation.path(out) if out else work / f"report{suffix}"
    if path.suffix != suffix or path.is_dir():
        raise UsageError(f"--out is '{out}'; it must name a {suffix} file.")
    if wheels:
        if missing := [given for given in wheels if not invocation.path(given).is_file()]:
            raise UsageError(f"{missing[0]} is not a file.", cure="Name wheels, or nothing.")
        release = Release(read_wheels(list(map(invocation.path, wheels))), find_logs(work))
    else:
        release = read_release(invocation.folder / "dist", work)
    if not (release.wheels or release.failures or bundle):
        raise UsageError("There is nothing to report on.", cure="Run `packager wheel` first.")
    page = render_page(release)
    if bundle:
        write_bundle(path, release, page, work)
    else:
        write_atomically(path, page)
    if path.parent == work:
        write_atomically(work / ".gitignore", "*\n")
    for wheel in release.wheels:
        if wheel.problem:
            events.warn(f"{wheel.path.name}: {wheel.problem}")
    invocation.say(f"Wrote {invocation.shown(path)} ({human_size(path.stat().st_size)}).")
    invocation.report({"path": str(path), "wheels": [w.path.name for w in release.wheels]})


def _work_folder(invocation: Invocation) -> Path:
    from packager.settings.plan import work_folder

    try:
        return work_folder(invocation.project)
    except UsageError:
        # Broken settings must not stand between a failed job and its logs.
        return invocation.folder / ".packager"
