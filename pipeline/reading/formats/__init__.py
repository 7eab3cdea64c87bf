"""One reader for each file format. `reading/tables.py` chooses among them."""
