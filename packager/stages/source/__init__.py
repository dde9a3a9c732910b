"""Each job's own copy of the project, synced by content."""
