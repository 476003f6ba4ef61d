# profiles.parquet and codebook.parquet; from them, map.parquet and similarity.parquet.


rule count:
    """Count each structure's windows by their nearest medoid."""
    input:
        structures=plan.result("structures.parquet"),
        medoids=plan.medoids,
    output:
        counts=plan.work(f"{plan.shard('count')}.parquet"),
        skipped=plan.work(f"{plan.shard('count')}.skipped.parquet"),
    log:
        plan.log(plan.shard("count")),
    benchmark:
        plan.benchmark(plan.shard("count"))
    localrule: plan.is_small("count")
    conda:
        plan.environment
    threads: plan.threads("count")
    resources:
        **plan.resources("count"),
    params:
        options=plan.medoids_options(parts=plan.sizes.shards),
        stamp=plan.stamp("codebook.reuse"),
    shell:
        "foldlex count {input.structures:q} {params.options:q} --part {wildcards.part}"
        " --threads {threads} -o {output.counts:q} 2>&1 | tee {log:q}"


rule normalise:
    """Divide each pattern's counts by their norm, and find the axes of the map."""
    input:
        counts=plan.shards("count", ".parquet"),
        medoids=plan.medoids,
    output:
        profiles=plan.result("profiles.parquet"),
        codebook=plan.new_codebook,
    log:
        plan.log("normalise"),
    benchmark:
        plan.benchmark("normalise")
    localrule: plan.is_small("normalise")
    conda:
        plan.environment
    threads: plan.threads("normalise")
    resources:
        **plan.resources("normalise"),
    params:
        options=plan.medoids_options(save_codebook=plan.new_codebook),
    shell:
        "foldlex normalise {input.counts:q} {params.options:q} -o {output.profiles:q}"
        " 2>&1 | tee {log:q}"


rule place_on_map:
    """Project the profiles on the codebook's axes."""
    input:
        profiles=plan.result("profiles.parquet"),
        codebook=plan.result("codebook.parquet"),
    output:
        plan.result("map.parquet"),
    log:
        plan.log("place_on_map"),
    benchmark:
        plan.benchmark("place_on_map")
    localrule: plan.is_small("place_on_map")
    conda:
        plan.environment
    threads: plan.threads("place_on_map")
    resources:
        **plan.resources("place_on_map"),
    shell:
        "foldlex map {input.profiles:q} --codebook {input.codebook:q} -o {output:q}"
        " 2>&1 | tee {log:q}"


rule similarity:
    """List each structure's nearest neighbours by profile."""
    input:
        plan.result("profiles.parquet"),
    output:
        plan.result("similarity.parquet"),
    log:
        plan.log("similarity"),
    benchmark:
        plan.benchmark("similarity")
    localrule: plan.is_small("similarity")
    conda:
        plan.environment
    threads: plan.threads("similarity")
    resources:
        **plan.resources("similarity"),
    params:
        options=plan.options("similarity.neighbours", "similarity.metric", "similarity.exact"),
    shell:
        "foldlex similarity {input:q} {params.options:q} --threads {threads} -o {output:q}"
        " 2>&1 | tee {log:q}"


use rule similarity as similarity_matrix with:
    output:
        plan.result("similarity_matrix.parquet"),
    log:
        plan.log("similarity_matrix"),
    benchmark:
        plan.benchmark("similarity_matrix")
    localrule: plan.is_small("similarity_matrix")
    threads: plan.threads("similarity_matrix")
    resources:
        **plan.resources("similarity_matrix"),
    params:
        options=plan.options("similarity.metric", matrix=True),
