"""`packager plan` and `packager variants`."""

from typing import Any

from packager.cli.invocation import Invocation, command
from packager.cli.options import selection_options


@command("plan")
@selection_options
def plan_command(invocation: Invocation, **selected: Any) -> None:
    """Show the jobs and their resolved settings.

    With no variant named, this is what --all would build.
    """
    import tomlkit

    from packager.settings.plan import Selection, plan_jobs

    selected["all_variants"] |= not selected["variants"]
    jobs = plan_jobs(invocation.project, Selection(**selected))
    described = []
    for job in jobs:
        invocation.say(f"{job.name} (Python {', '.join(job.pythons)})")
        for line in tomlkit.dumps(
            job.settings.to_json(defaults=False), sort_keys=True
        ).splitlines():
            invocation.say(f"    {line}".rstrip())
        invocation.say()
        described.append(
            {
                "name": job.name,
                "variant": job.variant.name,
                "platform": job.platform.tag,
                "python": job.pythons,
                "settings-digest": job.settings_digest,
                "settings": job.settings.to_json(),
            }
        )
    invocation.report({"jobs": described})


@command("variants")
def variants_command(invocation: Invocation) -> None:
    """List the variants that can be built."""
    project = invocation.project
    rows, described = [], []
    for name in sorted({*project.variant_files, *project.listed_variants}):
        variant = project.variant(name)
        origins = [each.layer.origin for each in variant.files if each.name == name]
        listed = name in project.listed_variants
        default = name == project.settings.default_variant
        role = "default" if default else "listed" if listed else ""
        rows.append((name, role, ", ".join(origins), variant.description))
        described.append(
            {
                "name": name,
                "default": default,
                "listed": listed,
                "origins": origins,
                "description": variant.description,
            }
        )
    invocation.table(("variant", "role", "from", "description"), rows)
    invocation.report({"variants": described})
