"""What the files that we read hold: users' tables and settings, and our own result folders."""
