"""Train the search model (`search_model`) and the domain parser (`domain_parser`).

Training needs the extra ``foldlex[train]``: JAX, Optax and scikit-learn. Those two modules can be
imported without it, so that they can say what is missing.
"""
