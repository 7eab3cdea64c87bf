"""SQL queries that resolve only the entities they need, as in BrewER (Simonini et al.)."""
