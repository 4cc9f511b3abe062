"""Accuracy and speed of lightning_radfs beside its peers."""
