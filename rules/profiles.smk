# profiles.parquet, and codebook.parquet with the patterns, divisors and axes that made it.

if plan.has_structures:
    REUSED = config["codebook"]["reuse"]
    MEDOIDS = REUSED or rules.medoids.output[0]
    MEDOIDS_CHANGE = plan.manifest("codebook.reuse") if REUSED else MEDOIDS
    CODEBOOK = plan.result("codebook.parquet")
    # Snakemake deletes a job's outputs first, so a codebook reused in its own folder is not one.
    IN_PLACE = REUSED and Path(REUSED).resolve() == Path(CODEBOOK).resolve()
    NEW_CODEBOOK = [] if IN_PLACE else [CODEBOOK]

    rule count:
        """Count each structure's windows by their nearest medoid."""
        input:
            structures=rules.read.output.structures,
            medoids=MEDOIDS_CHANGE,
        output:
            counts=plan.work("counts.parquet"),
            skipped=plan.work("counts.skipped.parquet"),
        log:
            plan.log("count"),
        conda:
            ENVIRONMENT
        threads: 16
        params:
            options=flags(medoids=MEDOIDS),
            code=source_digest("lff/counting.py", "lff/inputs.py"),
        shell:
            "python -m foldlex count {input.structures:q} {params.options:q} --threads {threads}"
            " -o {output.counts:q} 2>&1 | tee {log:q}"

    rule normalise:
        """Divide each pattern's counts by their norm, and find the axes of the map."""
        input:
            counts=rules.count.output.counts,
            medoids=MEDOIDS_CHANGE,
        output:
            profiles=plan.result("profiles.parquet"),
            codebook=NEW_CODEBOOK,
        log:
            plan.log("normalise"),
        conda:
            ENVIRONMENT
        params:
            options=flags(medoids=MEDOIDS, save_codebook=NEW_CODEBOOK),
            code=source_digest("lff/profiles.py"),
        shell:
            "python -m foldlex normalise {input.counts:q} {params.options:q}"
            " -o {output.profiles:q} 2>&1 | tee {log:q}"

    plan.targets += rules.normalise.output
    plan.skipped.append(rules.count.output.skipped)
