"""The phase graph: what each phase needs and gives, and how to run it. Nothing here knows Luigi."""
