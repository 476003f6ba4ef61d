"""The search model, and the network that encodes each residue and span as a vector."""
