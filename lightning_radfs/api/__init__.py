"""One call for each common job, round the same Trainer and callbacks as the command."""
