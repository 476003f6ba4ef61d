# With `complexes`: in complexes/, hits.parquet, clusters.parquet and reference_hits.parquet.


rule search_complexes:
    """Superpose the structures that share like chains, each with all its chains."""
    input:
        chains=plan.whole_chains,
        model=plan.inputs("search.model"),
    output:
        hits=plan.result("complexes/hits.parquet"),
        unmatched=plan.result("complexes/hits.unmatched.parquet"),
        skipped=plan.result("complexes/hits.skipped.parquet"),
    log:
        plan.log("search_complexes"),
    benchmark:
        plan.benchmark("search_complexes")
    localrule: plan.is_small("search_complexes")
    conda:
        plan.environment
    threads: plan.threads("search_complexes")
    resources:
        **plan.resources("search_complexes"),
    params:
        reference=[],
        options=plan.options("complex_search", "search.max_hits", "search.model"),
        stamp=plan.stamp("search.model"),
    shell:
        "foldlex search {input.chains:q} {params.reference:q} --complexes {params.options:q}"
        " --threads {threads} -o {output.hits:q} 2>&1 | tee {log:q}"


use rule search_complexes as search_reference_complexes with:
    input:
        chains=plan.whole_chains,
        reference=plan.reference_index,
    output:
        hits=plan.result("complexes/reference_hits.parquet"),
        unmatched=plan.result("complexes/reference_hits.unmatched.parquet"),
        skipped=plan.result("complexes/reference_hits.skipped.parquet"),
    log:
        plan.log("search_reference_complexes"),
    benchmark:
        plan.benchmark("search_reference_complexes")
    localrule: plan.is_small("search_reference_complexes")
    threads: plan.threads("search_reference_complexes")
    resources:
        **plan.resources("search_reference_complexes"),
    params:
        reference=lambda wildcards: plan.reference_folder,
        options=plan.options("complex_search", "search.max_hits", "search.model"),
        stamp=plan.stamp("search.model", "reference"),


rule cluster_complexes:
    """Group the structures that are alike as wholes, and whose chains meet in the same way."""
    input:
        chains=plan.whole_chains,
        model=plan.inputs("search.model"),
    output:
        clusters=plan.result("complexes/clusters.parquet"),
        summary=plan.result("complexes/clusters.summary.parquet"),
        levels=plan.result("complexes/clusters.levels.parquet"),
        skipped=plan.result("complexes/clusters.skipped.parquet"),
    log:
        plan.log("cluster_complexes"),
    benchmark:
        plan.benchmark("cluster_complexes")
    localrule: plan.is_small("cluster_complexes")
    conda:
        plan.environment
    threads: plan.threads("cluster_complexes")
    resources:
        **plan.resources("cluster_complexes"),
    params:
        options=plan.options("complex_cluster", "search.model"),
        stamp=plan.stamp("search.model"),
    shell:
        "foldlex cluster {input.chains:q} --complexes {params.options:q} --threads {threads}"
        " -o {output.clusters:q} 2>&1 | tee {log:q}"
