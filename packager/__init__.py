"""From a project with a native library to proven, published wheels."""
