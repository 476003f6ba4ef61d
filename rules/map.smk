# map.parquet: each structure's place on the codebook's axes.

if plan.has_structures:

    rule place_on_map:
        """Project the profiles on the codebook's axes."""
        input:
            profiles=rules.normalise.output.profiles,
            codebook=CODEBOOK,
        output:
            plan.result("map.parquet"),
        log:
            plan.log("place_on_map"),
        conda:
            ENVIRONMENT
        threads: needs.threads("place_on_map")
        resources:
            **needs.of("place_on_map"),
        params:
            code=source_digest("lff"),
        shell:
            "python -m foldlex --costs {log:q}.json map {input.profiles:q}"
            " --codebook {input.codebook:q} -o {output:q} 2>&1 | tee {log:q}"

    plan.targets += rules.place_on_map.output
