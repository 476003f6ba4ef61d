import pytest

from foldlex.sequences.fasta import read_fasta
from foldlex.sequences.topology.prediction import predict_topology


@pytest.fixture(scope="session")
def bacterial():
    """Textbook proteins of E. coli, from UniProt: one of each rarer class. SufI is cut short."""
    return {
        "Lpp": "MKATKLVLGAVILGSTLLAGCSSNAKIDQLSSDVQTLNAKVDQLSNDVNAMRSDVQAAKDDAARANQRLDNMATKYRK",
        "SufI": "MSLSRRQFIQASGIALCAGAVPLKASAAGQQQPLPVPPLLESRRGQPLFMTVQRAHWSFTPGTRASVWGING",
        "OmpX": "MKKIACLSALAAVLAFTAGTSVAATSTVTGGYAQSDAQGQMNKMGGFNLKYRYEEDNSPLGVIGSFTYTEKSRTASSGDY"
        "NKNQYYGITAGPAYRINDWASIYGVVGVGYGKFQTTEYPTYKHDTSDYGFSYGAGLQFNPMENVALDFSYEQSRIRSVDVGTWIAGVGYRF",
        "TolR": "MARARGRGRRDLKSEINIVPLLDVLLVLLLIFMATAPIITQSVEVDLPDATESQAVSSNDNPPVIVEVSGIGQYTVVVEK"
        "DRLERLPPEQVVAEVSSRFKANPKTVFLIGGAKDVPYDEIIKALNLLHSAGVKSVGLMTQPI",
    }


@pytest.fixture(scope="session")
def example_fasta(repository):
    return repository / "resources" / "sequences" / "proteins.fasta"


@pytest.fixture(scope="session")
def proteins(example_fasta):
    return dict(read_fasta(example_fasta))


@pytest.fixture(scope="session")
def predicted(example_fasta):
    return predict_topology(example_fasta, threads=1)
