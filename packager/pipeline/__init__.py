"""The stages in order, wrapped with the cache. Start reading at job.py."""
