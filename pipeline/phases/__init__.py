"""Each phase, written once, as a plain function of a `Work` and a plugin."""
