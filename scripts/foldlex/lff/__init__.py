"""Local feature frequency (LFF) profiles (Choi, Kwon and Kim, PNAS 101:3797, 2004).

Modules import numba only inside the functions that need it, since each step is its own job.
"""
