"""File formats. Nothing here knows of the pipeline."""
