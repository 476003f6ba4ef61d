# similarity.parquet: nearest neighbours by profile; and on request the whole matrix.

if plan.has_structures:

    rule similarity:
        """List each structure's nearest neighbours."""
        input:
            rules.normalise.output.profiles,
        output:
            plan.result("similarity.parquet"),
        log:
            plan.log("similarity"),
        conda:
            ENVIRONMENT
        threads: 16
        params:
            options=plan.options("similarity.neighbours", "similarity.metric"),
            code=source_digest("lff/similarity.py"),
        shell:
            "python -m foldlex similarity {input:q} {params.options:q} --threads {threads}"
            " -o {output:q} 2>&1 | tee {log:q}"

    plan.targets += rules.similarity.output


if plan.has_structures and config["similarity"]["matrix"]:

    use rule similarity as similarity_matrix with:
        output:
            plan.result("similarity_matrix.parquet"),
        log:
            plan.log("similarity_matrix"),
        params:
            options=flags(matrix=True, metric=config["similarity"]["metric"]),
            code=source_digest("lff/similarity.py"),

    plan.targets += rules.similarity_matrix.output
