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
            counts=plan.work(f"{plan.shard('count')}.parquet"),
            skipped=plan.work(f"{plan.shard('count')}.skipped.parquet"),
        log:
            plan.log(plan.shard("count")),
        conda:
            ENVIRONMENT
        threads: needs.threads("count")
        resources:
            **needs.of("count"),
        params:
            options=flags(medoids=MEDOIDS, parts=plan.sizes.shards),
            code=source_digest("lff", "structures"),
        shell:
            "python -m foldlex --costs {log:q}.json count {input.structures:q} {params.options:q}"
            " --threads {threads} --part {wildcards.part} -o {output.counts:q} 2>&1 | tee {log:q}"

    rule normalise:
        """Divide each pattern's counts by their norm, and find the axes of the map."""
        input:
            counts=plan.every_shard(rules.count.output.counts),
            medoids=MEDOIDS_CHANGE,
        output:
            profiles=plan.result("profiles.parquet"),
            codebook=NEW_CODEBOOK,
        log:
            plan.log("normalise"),
        conda:
            ENVIRONMENT
        threads: needs.threads("normalise")
        resources:
            **needs.of("normalise"),
        params:
            options=flags(medoids=MEDOIDS, save_codebook=NEW_CODEBOOK),
            code=source_digest("lff"),
        shell:
            "python -m foldlex --costs {log:q}.json normalise {input.counts:q} {params.options:q}"
            " -o {output.profiles:q} 2>&1 | tee {log:q}"

    plan.targets += rules.normalise.output
    plan.skipped += plan.every_shard(rules.count.output.skipped)
