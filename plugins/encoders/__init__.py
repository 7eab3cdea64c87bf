"""The built-in encoders, for privacy-preserving record linkage."""
