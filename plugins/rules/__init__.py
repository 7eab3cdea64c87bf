"""The built-in survivorship rules, which choose the values of a golden record."""
