"""The result folder: its lock, its checkpoints, and what one run hands on to the next."""
