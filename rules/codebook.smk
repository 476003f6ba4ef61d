# The medoid windows, learnt from the structures; and on request distances.parquet.

if plan.has_structures and not plan.has("codebook.reuse"):

    rule distances:
        """Write the distance matrices of the sampled proteins."""
        input:
            structures=rules.read.output.structures,
        output:
            plan.work("distances.parquet"),
        log:
            plan.log("distances"),
        conda:
            ENVIRONMENT
        threads: needs.threads("distances")
        resources:
            **needs.of("distances"),
        params:
            options=plan.options("codebook.proteins", "codebook.window", "seed"),
            code=source_digest("lff"),
        shell:
            "python -m foldlex --costs {log:q}.json distances {input.structures:q}"
            " {params.options:q} -o {output:q} 2>&1 | tee {log:q}"

    rule sample:
        """Draw windows from the matrices."""
        input:
            distances=rules.distances.output,
        output:
            plan.work("windows.parquet"),
        log:
            plan.log("sample"),
        conda:
            ENVIRONMENT
        threads: needs.threads("sample")
        resources:
            **needs.of("sample"),
        params:
            options=plan.options("codebook.window", "codebook.cap", "codebook.windows", "seed"),
            code=source_digest("lff"),
        shell:
            "python -m foldlex --costs {log:q}.json sample {input.distances:q} {params.options:q}"
            " -o {output:q} 2>&1 | tee {log:q}"

    rule medoids:
        """Choose the patterns among the windows, by CLARA or PAM."""
        input:
            windows=rules.sample.output,
        output:
            plan.work("medoids.parquet"),
        log:
            plan.log("medoids"),
        conda:
            ENVIRONMENT
        threads: needs.threads("medoids")
        resources:
            **needs.of("medoids"),
        params:
            options=plan.options(
                "codebook.patterns",
                "codebook.method",
                "codebook.samples",
                "codebook.sample_size",
                "seed",
            ),
            code=source_digest("lff"),
        shell:
            "python -m foldlex --costs {log:q}.json medoids {input.windows:q} {params.options:q}"
            " --threads {threads} -o {output:q} 2>&1 | tee {log:q}"


if plan.has_structures and config["distances"]["all"]:

    rule all_distances:
        """Write every structure's distance matrix."""
        input:
            structures=rules.read.output.structures,
        output:
            plan.result("distances.parquet"),
        log:
            plan.log("all_distances"),
        conda:
            ENVIRONMENT
        threads: needs.threads("all_distances")
        resources:
            **needs.of("all_distances"),
        params:
            code=source_digest("lff"),
        shell:
            "python -m foldlex --costs {log:q}.json distances {input.structures:q} --all"
            " -o {output:q} 2>&1 | tee {log:q}"

    plan.targets += rules.all_distances.output
