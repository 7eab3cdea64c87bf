"""The phases that only Wash runs."""
