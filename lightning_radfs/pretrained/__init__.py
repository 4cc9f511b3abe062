"""Finding and loading a trained model, by zoo name, path or URL."""
