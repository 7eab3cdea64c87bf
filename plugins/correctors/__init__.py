"""The built-in correctors."""
