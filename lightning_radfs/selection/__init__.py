"""Selecting variants at a stated error rate, without Lightning. `method` reads top to bottom."""
