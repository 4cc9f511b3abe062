"""Pure functions from arrays to arrays. No Lightning, no files."""
