"""What the tests share: running packager, compiling tiny libraries, and servers."""
