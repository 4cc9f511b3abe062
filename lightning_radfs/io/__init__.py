"""Files to typed tables and cohorts. Imports neither torch nor Lightning."""
