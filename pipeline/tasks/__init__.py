"""The Luigi tasks. They decide what runs and what is reused; `pipeline.phases` does the work."""
