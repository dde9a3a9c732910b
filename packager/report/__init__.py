"""One HTML page about a release, and an archive of its logs."""
