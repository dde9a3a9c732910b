"""`packager init`, `packager doctor` and `packager schema`."""

import json
from dataclasses import asdict
from typing import Any

import click

from packager.cli.invocation import Invocation, command
from packager.cli.options import selection_options
from packager.errors import BuildError


@command("init")
@click.option("--dry-run", is_flag=True, help="Show the settings, and write nothing.")
def init_command(invocation: Invocation, dry_run: bool) -> None:
    """Read the project, and write its first settings.

    Nothing is overwritten. Values given with --set are written too.
    """
    from packager.onboarding.starter import propose_settings, write_settings

    project = invocation.project
    starter = propose_settings(project)
    files = {invocation.shown(project.root / name): text for name, text in starter.files.items()}
    if dry_run:
        invocation.say("\n".join(f"# --- {name}\n{text}" for name, text in files.items()).rstrip())
    else:
        write_settings(project, starter)
        invocation.say(f"Wrote {' and '.join(files)}.")
        for note in starter.notes:
            invocation.say(f"To do: {note}")
        invocation.say("Look the settings over, then run `packager wheel cpu`.")
    invocation.report({"files": files, "notes": starter.notes, "dry-run": dry_run})


@command("doctor")
@selection_options
def doctor_command(invocation: Invocation, **selected: Any) -> None:
    """Say what this machine can build and prove.

    With no variant named, it looks at what --all would build. It installs nothing, and fails
    only if a job cannot be built.
    """
    from packager.onboarding.doctor import examine
    from packager.settings.plan import Selection, plan_jobs

    selected["all_variants"] |= not selected["variants"]
    findings = list(examine(plan_jobs(invocation.project, Selection(**selected))))
    rows = [(each.subject, each.name, each.state, each.detail) for each in findings]
    invocation.table(("for", "what", "state", "detail"), rows)
    for cure in dict.fromkeys(f"For {each.name}: {each.cure}" for each in findings if each.cure):
        invocation.say(cure)
    invocation.report({"findings": [asdict(each) for each in findings]})
    if missing := [f"{each.subject}: {each.name}" for each in findings if each.state == "missing"]:
        raise BuildError("This machine cannot build everything that is planned.", evidence=missing)


@command("schema")
def schema_command(invocation: Invocation) -> None:
    """Print the JSON Schema of the settings, for editors."""
    from packager.onboarding.schema import settings_schema

    schema = settings_schema()
    if not invocation.as_json:
        invocation.say(json.dumps(schema, indent=2))
    invocation.report({"schema": schema})
