"""Parsing the content of cells: amounts, dates, flags and filler."""
