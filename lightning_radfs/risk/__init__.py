"""Interaction-aware risk scores: fitting, validating, saving and applying. No torch."""
