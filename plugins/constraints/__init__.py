"""The rules that the setting `constraints` can name."""
