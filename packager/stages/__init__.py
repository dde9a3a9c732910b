"""One module for each stage: frozen values in, frozen values out."""
