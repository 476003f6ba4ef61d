"""Search and classification, by a model of contact windows."""
