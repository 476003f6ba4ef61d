"""What every other package shares: errors, settings, threads, array types and ragged arrays."""
