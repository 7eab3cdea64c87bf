"""Reading users' tables, in any format, as text under one header."""
