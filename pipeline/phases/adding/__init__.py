"""The phases of `--add` and `--remove`, which change only a part of a saved result."""
