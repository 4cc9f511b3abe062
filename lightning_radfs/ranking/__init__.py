"""Ranking features by extreme pseudo-sampling, without Lightning."""
