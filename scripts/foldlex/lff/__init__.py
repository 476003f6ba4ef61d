"""Local feature frequency (LFF) profiles (Choi, Kwon and Kim, PNAS 101:3797, 2004).

The steps are `distances`, `sampling`, `codebook`, `counts` and `profiles`; `similarity` and
`mapping` use the result. Kernels are imported inside the functions that need them, because each
step is a job of its own, and several can do without numba's start-up time.
"""
