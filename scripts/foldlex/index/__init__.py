"""The index: structures with their encodings and pair scores, in memory or in a folder."""
