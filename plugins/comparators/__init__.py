"""The comparator for encoded records. The others are in the top-level `comparators/`.

This one is here because it shares the format of the filters with `encoders`.
"""
