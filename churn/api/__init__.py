"""The Python API, which calls the same code as the command."""
