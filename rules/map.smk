# map.parquet, and the pictures map.png and patterns.png.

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
            code=source_digest("lff/mapping.py"),
        shell:
            "python -m foldlex --costs {log:q}.json map {input.profiles:q}"
            " --codebook {input.codebook:q} -o {output:q} 2>&1 | tee {log:q}"

    rule draw_map:
        """Pictures come last, so that one that fails costs no table."""
        input:
            table=rules.place_on_map.output,
            codebook=CODEBOOK,
            labels=plan.manifest("labels"),
        output:
            plan.result("map.png"),
        log:
            plan.log("draw_map"),
        priority: -1
        conda:
            ENVIRONMENT
        params:
            options=flags(
                codebook=CODEBOOK, labels=None if plan.has("reference") else config["labels"]
            ),
            code=source_digest("lff/pictures.py"),
        shell:
            "python -m foldlex --costs {log:q}.json plot {input.table:q} {params.options:q}"
            " -o {output:q} 2>&1 | tee {log:q}"

    use rule draw_map as draw_patterns with:
        input:
            table=CODEBOOK,
        output:
            plan.result("patterns.png"),
        log:
            plan.log("draw_patterns"),
        params:
            options=[],
            code=source_digest("lff/pictures.py"),

    plan.targets += [*rules.place_on_map.output, *rules.draw_map.output]
    plan.targets += rules.draw_patterns.output
