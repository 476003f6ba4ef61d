# similarity.parquet: nearest neighbours by profile; and on request the whole matrix.

if plan.has_structures and config["all_against_all"]:

    rule similarity:
        """List each structure's nearest neighbours."""
        input:
            profiles=rules.normalise.output.profiles,
        output:
            plan.result("similarity.parquet"),
        log:
            plan.log("similarity"),
        conda:
            ENVIRONMENT
        threads: needs.threads("similarity")
        resources:
            **needs.of("similarity"),
        params:
            options=plan.options("similarity.neighbours", "similarity.metric", "similarity.exact"),
            code=source_digest("lff"),
        shell:
            "python -m foldlex --costs {log:q}.json similarity {input.profiles:q}"
            " {params.options:q} --threads {threads} -o {output:q} 2>&1 | tee {log:q}"

    plan.targets += rules.similarity.output


if plan.has_structures and config["all_against_all"] and config["similarity"]["matrix"]:

    use rule similarity as similarity_matrix with:
        output:
            plan.result("similarity_matrix.parquet"),
        log:
            plan.log("similarity_matrix"),
        threads: needs.threads("similarity_matrix")
        resources:
            **needs.of("similarity_matrix"),
        params:
            options=flags(matrix=True, metric=config["similarity"]["metric"]),
            code=source_digest("lff"),

    plan.targets += rules.similarity_matrix.output
