"""Preflight, uploads, index pages and retention."""
