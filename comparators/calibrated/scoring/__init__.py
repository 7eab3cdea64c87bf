"""The network, and the cheaper models that stand in for it on clear pairs."""
