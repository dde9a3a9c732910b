"""Which toolchain builds a job. A new kind is one module and one line here."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from packager.errors import UsageError
from packager.settings.plan import Job
from packager.toolchains.host import HostToolchain, why_not_host
from packager.toolchains.kit import Toolchain
from packager.toolchains.lock import Resolver
from packager.toolchains.portable import resolve_portable, why_not_portable


@dataclass(frozen=True)
class _Kind:
    why_not: Callable[[Job], str | None]
    resolve: Callable[[Job, Resolver], Toolchain]


_KINDS = {
    "portable": _Kind(why_not_portable, resolve_portable),
    "host": _Kind(why_not_host, lambda job, _: HostToolchain(job)),
}


def refuse_unbuildable(jobs: Sequence[Job]) -> None:
    reasons = [
        f"{job.name}: {reason}"
        for job in jobs
        if (reason := _KINDS[job.settings.toolchain.kind].why_not(job))
    ]
    if reasons:
        raise UsageError(
            "Not every job can be built here.",
            evidence=reasons,
            cure="Choose other platforms with --platform.",
        )


def resolve_toolchain(job: Job, resolver: Resolver) -> Toolchain:
    return _KINDS[job.settings.toolchain.kind].resolve(job, resolver)
