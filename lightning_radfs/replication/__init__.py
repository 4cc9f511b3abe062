"""Testing a run's hits in another cohort."""
