"""All that touches numba's insides: compiling, SIMD, and dense and int8 products."""
