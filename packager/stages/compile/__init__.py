"""The optional CMake or command step, then the project's own backend."""
