# The inputs of the offline example, relative to the folder that holds the Snakefile.
structures: resources/structures/files
labels: resources/structures/labels.tsv
