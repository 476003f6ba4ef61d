"""Whether the interface score tells apart the binders of one receptor.

    python benchmarks/poses.py DESIGNS.parquet

The table has two rows for each `structure`: the binder as chain A, and the receptor as B. The score
is set against what it does not see: how many of the receptor's residues two binders both touch,
and how far a binder was moved.
"""

import click
import numpy as np
import pandas as pd
from scipy.spatial.distance import cdist
from scipy.spatial.transform import Rotation
from timing import timed_call

from foldlex import cluster_structures, compare_structures, search_structures

TOUCHING = 10.0  # Å between Cα atoms.
TURNS = (5, 10, 20, 45, 180)  # Degrees, about the axis from the receptor's site to the binder.


def site_of(design):
    binder, receptor = (ca.reshape(-1, 3) for ca in design.ca)
    return np.flatnonzero(cdist(receptor, binder).min(axis=1) < TOUCHING)


def turned(design, degrees):
    binder, receptor = (ca.reshape(-1, 3) for ca in design.ca)
    centre = binder.mean(axis=0)
    axis = centre - receptor[site_of(design)].mean(axis=0)
    turn = Rotation.from_rotvec(degrees * axis / np.linalg.norm(axis), degrees=True)
    return design.assign(ca=[turn.apply(binder - centre) + centre, receptor])


def by_shared_site(chains):
    sites = {name: set(site_of(design)) for name, design in chains.groupby("structure")}
    found, cost = timed_call(lambda: search_structures(chains, complexes=True, threads=1))
    hits = found.hits.query("query < target")
    pairs = zip(hits["query"], hits.target, strict=True)
    shared = pd.Series([len(sites[a] & sites[b]) / len(sites[a] | sites[b]) for a, b in pairs])
    scores = hits[["qtm", "interface"]].reset_index(drop=True)
    print(f"{len(hits)} pairs,{cost}\nSpearman's correlation with the shared site:")
    print(scores.corrwith(shared, method="spearman").round(2).to_string())
    groups = scores.groupby(pd.cut(shared, [-1, 0, 0.2, 0.4, 1]), observed=True)
    print(groups.agg(["size", "median", "max"]).round(2))


def by_turn(chains):
    designs = [design for _, design in chains.groupby("structure") if len(site_of(design))]
    for degrees in TURNS:
        pairs = ((design, turned(design, degrees)) for design in designs)
        hits = pd.DataFrame(compare_structures(*p, complexes=True, threads=1).hit for p in pairs)
        tm, interface = hits.qtm.median(), hits.interface.median()
        print(f"turned by {degrees:3}°: median qtm {tm:.2f}, interface {interface:.2f}")


def at_scale(chains):
    """Cluster the designs, and then ten poses of each."""
    designs = [design for _, design in chains.groupby("structure") if len(site_of(design))]
    for poses in (1, 10):
        copies = pd.concat(
            turned(design, 36 * n).assign(
                id=f"{n}" + design.id, structure=f"{n}" + design.structure
            )
            for design in designs
            for n in range(poses)
        )
        found, cost = timed_call(lambda x=copies: cluster_structures(x, complexes=True, threads=1))
        print(f"{poses * len(designs)} designs: {found}{cost}")


@click.command(help=__doc__)
@click.argument("table", type=click.Path(exists=True))
def main(table):
    chains = pd.read_parquet(table).sort_values(["structure", "chain"])
    search_structures(chains[:4], complexes=True)  # Compile the kernels.
    by_shared_site(chains)
    by_turn(chains)
    at_scale(chains)


if __name__ == "__main__":
    main()
