"""Clean answers on demand, by the method of BrewER (Simonini, Zecchini and others)."""
