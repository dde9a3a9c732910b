"""Which gates may run beside other work, and still find what they would find alone."""

import re

from packager.files import everything_in
from packager.stages.context import Context
from packager.stages.values import Packed

_WORTH_OVERLAPPING = 8 << 20


def smokes_while_checking(context: Context, packed: Packed) -> bool:
    large = packed.wheel.stat().st_size > _WORTH_OVERLAPPING
    return large and context.threads() > 1 and not _runs_alone(context)


def may_run_beside_a_build(context: Context) -> bool:
    """For the wheel that was just packed. The next one's build has the job's folders."""
    if context.threads() < 2 or _runs_alone(context) or _reads_job_folders(context):
        return False
    return not _moves_job_folders(context) and not _names_job_folders(context)


def pythons_at_once(context: Context) -> int:
    """On how many the installed gates may run together. Each run keeps two processors busy."""
    most, settings = context.threads() // 2, context.settings
    # Commands that were written for 0.1.0 may use a fixed port or file.
    is_older = bool(settings.smoke.commands) and not settings.expects("0.2.0")
    is_alone = is_older or _runs_alone(context) or context.job.needs_gpu
    return 1 if most < 2 or is_alone or _moves_job_folders(context) else most


def _runs_alone(context: Context) -> bool:
    """A project's own tests may not bear a second run beside them, and timings want quiet."""
    return bool(context.options.tiers or context.settings.timing)


def _reads_job_folders(context: Context) -> bool:
    settings = context.settings
    local_links = any("://" not in each for each in settings.smoke.find_links)
    named = re.search(r"\{(source|build|install)\}", settings.smoke.model_dump_json())
    return bool(local_links or named or settings.licenses.headers)


def _moves_job_folders(context: Context) -> bool:
    """Without a namespace, and for Wine, the gates hide the folders by moving them."""
    from packager.machines.views import can_cover
    from packager.machines.wine import wine_can_run

    return wine_can_run(context.job.platform) or not can_cover()


def _names_job_folders(context: Context) -> bool:
    """If the wheel does, what fails is tried again with the folders as its build left them."""
    from packager.gates.installed.builder_folders import named_folders, toolchains_folder

    named = named_folders({str(path): path for path in everything_in(context.workspace.tree)})
    return any(each.below != toolchains_folder().resolve() for each in named)
