"""Scripts for the Python under test. They use only the standard library of Python 3.8."""
