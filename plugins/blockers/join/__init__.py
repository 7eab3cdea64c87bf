"""An exact similarity join, by partition signatures (Deng and others' MassJoin)."""
