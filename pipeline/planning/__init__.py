"""From flags and files of settings to the plan of a run."""
