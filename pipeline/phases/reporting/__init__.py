"""The phases that collect what the report shows."""
