"""What a plugin is and what it is given. Authors import these names from `pipeline.api`."""
