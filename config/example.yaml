# The inputs of the offline example, relative to the folder that holds the Snakefile.
structures: [resources/structures/files, resources/structures/predicted]
labels: resources/structures/labels.tsv
metadata: resources/structures/metadata.tsv
annotated: resources/sequences/membrane.3line
positives: resources/sequences/signal_positives.fasta
negatives: resources/sequences/signal_negatives.fasta
sequences: resources/sequences/proteins.fasta
