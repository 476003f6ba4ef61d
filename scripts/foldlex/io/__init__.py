"""Files at the edge of the program: result tables, typed-in tables, and HTTP."""
