"""The metadata stage: the variant's name, version and requirements, on a repaired wheel."""

from packager.stages.metadata.names import FinalName, final_name
from packager.stages.metadata.requirements import added_requirements
from packager.stages.metadata.stage import Named, apply_metadata

__all__ = ["FinalName", "Named", "added_requirements", "apply_metadata", "final_name"]
