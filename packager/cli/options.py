"""Options that several commands share."""

from collections.abc import Callable
from typing import Any

import click

Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]


def group(*options: Decorator) -> Decorator:
    def decorate(function: Callable[..., Any]) -> Callable[..., Any]:
        for option in reversed(options):
            function = option(function)
        return function

    return decorate


# The names match the fields of settings.plan.Selection.
selection_options = group(
    click.argument("variants", nargs=-1, metavar="[VARIANT]..."),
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
