# sweep.parquet, sweep.png and breakdown.parquet. They are made only when named: snakemake sweep.

if plan.has_structures and plan.has("labels") and plan.has("all_against_all"):

    rule breakdown:
        """Measure the search on small proteins and those with little secondary structure."""
        input:
            hits=rules.search.output.hits,
            structures=rules.read.output.structures,
            labels=plan.manifest("labels"),
        output:
            plan.result("breakdown.parquet"),
        log:
            plan.log("breakdown"),
        conda:
            ENVIRONMENT
        threads: needs.threads("breakdown")
        resources:
            **needs.of("breakdown"),
        params:
            options=plan.options("labels", "sweep.where"),
            code=source_digest("evaluate"),
        shell:
            "python -m foldlex --costs {log:q}.json breakdown {input.hits:q} {input.structures:q}"
            " {params.options:q} -o {output:q} 2>&1 | tee {log:q}"

    rule sweep_settings:
        """Measure LFF profiles, varying one setting at a time around the codebook's."""
        input:
            structures=rules.read.output.structures,
            labels=plan.manifest("labels"),
        output:
            table=plan.result("sweep.parquet"),
            picture=plan.result("sweep.png"),
        log:
            plan.log("sweep_settings"),
        conda:
            ENVIRONMENT
        threads: needs.threads("sweep_settings")
        resources:
            **needs.of("sweep_settings"),
        params:
            options=plan.options("labels", "sweep.where", "sweep.seeds", "seed"),
            centre=flags(**{**config["codebook"], "reuse": None}),
            values=flags(
                vary=[
                    "{}={}".format(name, ",".join(map(str, config["sweep"][name] or [])))
                    for name in ("patterns", "window", "proteins", "method")
                ]
            ),
            code=source_digest("evaluate"),
        shell:
            "python -m foldlex --costs {log:q}.json sweep {input.structures:q} {params.options:q}"
            " {params.centre:q} {params.values:q} --threads {threads} -o {output.table:q}"
            " 2>&1 | tee {log:q}"

    rule sweep:
        input:
            rules.sweep_settings.output,
            rules.breakdown.output,
