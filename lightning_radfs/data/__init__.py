"""Joining, quality control, folds and batches."""
