"""Multiple structure alignment.

For pairs of `members`, `evidence` describes the residues that might go together, and
`probabilities` weighs all `paths` through those. `progressive` joins the pairs into columns, in the
order of the `guide` tree. `agreement`, `tree`, `superposition` and `picture` rest on the columns.
`alignment` holds it all, and `results` finds the members in a results folder.
"""
