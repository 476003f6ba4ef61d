"""How well a table of hits recovers known relationships."""
