"""One reader for each file format, and how they tell the header and the totals from records."""
