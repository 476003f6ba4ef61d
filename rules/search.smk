# hits.parquet, all against all; with a reference, reference_hits.parquet and classification.parquet.


rule search:
    """Gather each structure's hits from the stored scores."""
    input:
        plan.result("index/foldlex-index.json"),
        plan.shards("score", ".done"),
    output:
        hits=plan.result("hits.parquet"),
        repeats=plan.result("hits.repeats.parquet"),
        unmatched=plan.result("hits.unmatched.parquet"),
        skipped=plan.result("hits.skipped.parquet"),
    log:
        plan.log("search"),
    benchmark:
        plan.benchmark("search")
    localrule: plan.is_small("search")
    conda:
        plan.environment
    threads: plan.threads("search")
    resources:
        **plan.resources("search"),
    params:
        indexes=plan.index_folders(),
        options=plan.options("search"),
    shell:
        "foldlex search {params.indexes:q} {params.options:q} --bounded --threads {threads}"
        " -o {output.hits:q} 2>&1 | tee {log:q}"


use rule search as search_reference with:
    input:
        plan.result("index/foldlex-index.json"),
        plan.reference_index,
        plan.shards("score_reference", ".done"),
    output:
        hits=plan.result("reference_hits.parquet"),
        repeats=plan.result("reference_hits.repeats.parquet"),
        unmatched=plan.result("reference_hits.unmatched.parquet"),
        skipped=plan.result("reference_hits.skipped.parquet"),
    log:
        plan.log("search_reference"),
    benchmark:
        plan.benchmark("search_reference")
    localrule: plan.is_small("search_reference")
    threads: plan.threads("search_reference")
    resources:
        **plan.resources("search_reference"),
    params:
        indexes=plan.index_folders(with_reference=True),
        options=plan.options("search"),


rule classify:
    """Label each domain from the reference, or say whether it is new."""
    input:
        plan.result("index/foldlex-index.json"),
        plan.reference_index,
        plan.alignments("score_reference"),
        plan.inputs("labels"),
    output:
        plan.result("classification.parquet"),
    log:
        plan.log("classify"),
    benchmark:
        plan.benchmark("classify")
    localrule: plan.is_small("classify")
    conda:
        plan.environment
    threads: plan.threads("classify")
    resources:
        **plan.resources("classify"),
    params:
        indexes=plan.index_folders(with_reference=True),
        options=plan.options("classify", "labels", "search.model"),
        stamp=plan.stamp("labels"),
    shell:
        "foldlex classify {params.indexes:q} {params.options:q} --threads {threads}"
        " -o {output:q} 2>&1 | tee {log:q}"
