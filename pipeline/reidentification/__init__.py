"""Finding the records of an earlier run among the present ones."""
