"""LightningModules, and the base class that a new architecture extends."""
