"""Hands packager's jobs to a CI service: its pipeline file, and its log syntax."""
