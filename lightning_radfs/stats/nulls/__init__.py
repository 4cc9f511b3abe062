"""Models of an endpoint with no genetic effect: one `NullModel` for each kind of endpoint."""
