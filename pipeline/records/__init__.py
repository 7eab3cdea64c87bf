"""Records and columns in the user's terms: names, addresses, dates and opt-outs."""
