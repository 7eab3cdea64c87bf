"""All that is the same for every database: addresses, passwords, transactions and failures."""
