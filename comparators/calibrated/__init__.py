"""The default comparator, which gives the probability that two records are one thing."""
