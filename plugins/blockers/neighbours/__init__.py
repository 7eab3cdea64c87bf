"""The default blocker: each record's nearest neighbours, with bounded work for each record."""
