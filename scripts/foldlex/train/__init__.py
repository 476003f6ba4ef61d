"""From labelled structures to a search model. Only `descent` needs JAX."""
