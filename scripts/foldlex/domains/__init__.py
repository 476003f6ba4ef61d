"""Domains: sets of residues of a chain, and cutting chains into them."""
