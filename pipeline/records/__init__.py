"""Records and columns as the user knows them."""
