"""Stage results, kept by content."""
