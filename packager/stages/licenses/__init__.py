"""The licenses stage: the project's own texts, those of all that is bundled, and the SBOM."""

from packager.stages.licenses.stage import gather_licenses

__all__ = ["gather_licenses"]
