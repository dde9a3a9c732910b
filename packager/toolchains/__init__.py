"""Compilers, interpreters and emulators, and how they are provided."""
