"""Structures by id, from the PDB, AlphaFold DB, SCOPe and CATH.

`ids` reads the user's list. `pdb`, `alphafold` and `sets` each know one service, and get its files
into the cache through the `fetcher`. `folder` fills the output folder from the cache.
"""
