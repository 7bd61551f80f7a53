"""What works on a finished run, or on data before any run."""
