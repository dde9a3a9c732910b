"""Options that several commands share."""

from collections.abc import Callable
from typing import Any

import click

from packager.cli.completion import complete_gates, complete_variants

Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]


def group(*options: Decorator) -> Decorator:
    def decorate(function: Callable[..., Any]) -> Callable[..., Any]:
        for option in reversed(options):
            function = option(function)
        return function

    return decorate


# The names match the fields of settings.plan.Selection.
selection_options = group(
    click.argument("variants", nargs=-1, metavar="[VARIANT]...", shell_complete=complete_variants),
    click.option(
        "--all", "all_variants", is_flag=True, help="Every variant that the settings list."
    ),
    click.option(
        "--platform", "platforms", multiple=True, metavar="TAG", help="Build for this tag."
    ),
    click.option(
        "--python", "pythons", multiple=True, metavar="X.Y", help="Build for this Python."
    ),
)

# These match the fields of pipeline.options.BuildOptions.
compile_options = group(
    click.option(
        "--jobs", type=click.IntRange(1), metavar="N", help="Processors to use, over all jobs."
    ),
    click.option("--no-cache", is_flag=True, help="Redo every stage; downloads are kept."),
    click.option("--fail-fast", is_flag=True, help="Stop every job when one fails."),
)
version_options = group(
    click.option("--nightly", is_flag=True, help="Give a nightly version."),
    click.option("--build-tag", default="", metavar="N", help="The wheel's build tag."),
)
build_options = group(
    version_options,
    click.option("--tier", "tiers", multiple=True, metavar="NAME", help="Also run this test tier."),
    click.option(
        "--skip",
        multiple=True,
        metavar="GATE",
        shell_complete=complete_gates,
        help="Record this gate as not-run.",
    ),
    click.option("--strict", is_flag=True, help="Fail a gate that cannot run."),
    click.option("--no-compile", is_flag=True, help="Fail rather than compile what is not cached."),
    click.option("--baseline", metavar="WHEEL", help="Compare timings with this wheel."),
    click.option("--out", metavar="DIR", help="Put wheels here instead of dist/."),
    compile_options,
)
