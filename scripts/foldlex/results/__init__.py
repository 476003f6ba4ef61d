"""A finished run: its tables by name, and their summary."""
