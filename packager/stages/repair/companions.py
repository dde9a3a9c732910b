"""Which libraries come from NVIDIA's own wheels instead of being grafted."""

from collections.abc import Callable

from packager.settings.plan import Job
from packager.toolchains.cuda import Companion, companion
from packager.toolchains.kit import Toolchain

Companions = Callable[[str], Companion | None]


def find_companions(job: Job, toolchain: Toolchain) -> Companions:
    def find(soname: str) -> Companion | None:
        if not job.variant.cuda or job.settings.cuda.bundle:
            return None
        owners = (prefix.owner(prefix.path / "lib" / soname) for prefix in toolchain.prefixes)
        version = next((owner.version for owner in owners if owner), None)
        return companion(soname, job.variant.cuda, version)

    return find
