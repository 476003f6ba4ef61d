# The medoid windows, learnt from the structures; and on request distances.parquet.


rule distances:
    """Write the distance matrices of the sampled proteins."""
    input:
        plan.result("structures.parquet"),
    output:
        plan.work("distances.parquet"),
    log:
        plan.log("distances"),
    benchmark:
        plan.benchmark("distances")
    localrule: plan.is_small("distances")
    conda:
        plan.environment
    threads: plan.threads("distances")
    resources:
        **plan.resources("distances"),
    params:
        options=plan.options("codebook.proteins", "codebook.window", "codebook.cap", "seed"),
    shell:
        "foldlex distances {input:q} {params.options:q} -o {output:q} 2>&1 | tee {log:q}"


rule sample:
    """Draw windows from the matrices."""
    input:
        plan.work("distances.parquet"),
    output:
        plan.work("windows.parquet"),
    log:
        plan.log("sample"),
    benchmark:
        plan.benchmark("sample")
    localrule: plan.is_small("sample")
    conda:
        plan.environment
    threads: plan.threads("sample")
    resources:
        **plan.resources("sample"),
    params:
        options=plan.options("codebook.window", "codebook.cap", "codebook.windows", "seed"),
    shell:
        "foldlex sample {input:q} {params.options:q} -o {output:q} 2>&1 | tee {log:q}"


rule medoids:
    """Choose the patterns among the windows, by CLARA or PAM."""
    input:
        plan.work("windows.parquet"),
    output:
        plan.work("medoids.parquet"),
    log:
        plan.log("medoids"),
    benchmark:
        plan.benchmark("medoids")
    localrule: plan.is_small("medoids")
    conda:
        plan.environment
    threads: plan.threads("medoids")
    resources:
        **plan.resources("medoids"),
    params:
        options=plan.options("codebook.patterns", "codebook.method", "seed"),
        clara=plan.options("codebook.samples", "codebook.sample_size"),
    shell:
        "foldlex medoids {input:q} {params.options:q} {params.clara:q} --threads {threads}"
        " -o {output:q} 2>&1 | tee {log:q}"


use rule distances as all_distances with:
    output:
        plan.result("distances.parquet"),
    log:
        plan.log("all_distances"),
    benchmark:
        plan.benchmark("all_distances")
    localrule: plan.is_small("all_distances")
    threads: plan.threads("all_distances")
    resources:
        **plan.resources("all_distances"),
    params:
        options=plan.options(all=True),
