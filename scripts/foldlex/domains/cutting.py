"""Cut chains into their domains."""

from collections import Counter

import numpy as np
import pyarrow as pa

from foldlex.core.errors import InputError
from foldlex.domains.table import Domains, Segment
from foldlex.io.mapped import Overflow, releasing
from foldlex.structures.chains import Chains, Residues
from foldlex.structures.collection import Structures
from foldlex.structures.schema import chains_from_batches, skipped_table, table_from_chains


def cut(structures: Structures, domains: Domains) -> Structures:
    """`structures` with each chain that has domains replaced by them. Other chains stay whole.

    A domain is a row like any chain, in the position of its parent. It keeps the file's residue
    numbers and its parent's `structure`, and has a break between its segments. `cut_from` is the
    parent's id, also for a chain that stays whole.
    """
    row_of = {id_: row for row, id_ in enumerate(structures.ids)}
    replaced = {segment.chain for segments in domains.segments for segment in segments}
    whole = [id_ for id_ in structures.ids if id_ not in replaced]
    uncut = [[Segment(id_, 0, structures.lengths[row_of[id_]])] for id_ in whole]
    pieces = Domains([*domains.ids, *whole], [*domains.segments, *uncut])
    for id_, count in Counter(pieces.ids).items():
        if count > 1:
            raise InputError(f"the domain name '{id_}' is also the id of another structure")
    positions = [row_of.get(parent, -1) for parent in pieces.parents]
    pieces = pieces.take(sorted(range(len(pieces)), key=positions.__getitem__))

    chains = chains_from_batches((batch.table for batch in structures.batches()), "the structures")
    if not np.array_equal(chains.residues.lengths, structures.lengths):
        raise InputError("the structures have residues that cannot be used; read them anew")
    batches, overflow = releasing(pieces.residue_batches(structures)), Overflow()
    gathered = [chains.residues.gather(*batch).kept_in(overflow) for batch in batches]
    residues = Residues.concatenate(gathered)
    info = []
    for id_, segments in zip(pieces.ids, pieces.segments, strict=True):
        parents = [chains.info[row_of[segment.chain]] for segment in segments]
        names = dict.fromkeys(parent.chain for parent in parents)
        chain = parents[0].chain if len(names) == 1 else ",".join(name or "" for name in names)
        cut_from = parents[0].cut_from or parents[0].id
        info.append(parents[0]._replace(id=id_, chain=chain, cut_from=cut_from))
    skipped = pa.concat_tables([structures.skipped, skipped_table(domains.skipped)])
    return Structures(table_from_chains(Chains(info, residues, [])), skipped)
