"""The types that callbacks fill and the report reads."""
