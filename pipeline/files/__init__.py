"""Everything that touches storage: users' files, checkpoints and results."""
