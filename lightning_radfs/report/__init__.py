"""Results to tables, plots and a page."""
