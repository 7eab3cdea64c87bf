"""Writing what a run has found."""
