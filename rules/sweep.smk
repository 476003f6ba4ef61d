# sweep.parquet, sweep.png and breakdown.parquet, which are made only when named: snakemake sweep.


rule breakdown:
    """Measure the search on small proteins and those with little secondary structure."""
    input:
        hits=plan.result("hits.parquet"),
        structures=plan.result("structures.parquet"),
        labels=plan.inputs("labels", needs=["labels"]),
    output:
        plan.result("breakdown.parquet"),
    log:
        plan.log("breakdown"),
    benchmark:
        plan.benchmark("breakdown")
    localrule: plan.is_small("breakdown")
    conda:
        plan.environment
    threads: plan.threads("breakdown")
    resources:
        **plan.resources("breakdown"),
    params:
        options=plan.options("labels", "sweep.where"),
        stamp=plan.stamp("labels"),
    shell:
        "foldlex breakdown {input.hits:q} {input.structures:q} {params.options:q} -o {output:q}"
        " 2>&1 | tee {log:q}"


rule sweep_settings:
    """Measure LFF profiles, varying one setting at a time around the codebook's."""
    input:
        structures=plan.result("structures.parquet"),
        labels=plan.inputs("labels", needs=["labels"]),
    output:
        table=plan.result("sweep.parquet"),
        picture=plan.result("sweep.png"),
    log:
        plan.log("sweep_settings"),
    benchmark:
        plan.benchmark("sweep_settings")
    localrule: plan.is_small("sweep_settings")
    conda:
        plan.environment
    threads: plan.threads("sweep_settings")
    resources:
        **plan.resources("sweep_settings"),
    params:
        options=plan.sweep_options(),
        stamp=plan.stamp("labels"),
    shell:
        "foldlex sweep {input.structures:q} {params.options:q} --threads {threads}"
        " -o {output.table:q} 2>&1 | tee {log:q}"


rule sweep:
    """Make both measurements."""
    input:
        rules.sweep_settings.output,
        rules.breakdown.output,
