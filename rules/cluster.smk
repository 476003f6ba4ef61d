# clusters.parquet: families, superfamilies and folds; on request, representatives.parquet.


rule cluster:
    """Join the pair scores into three levels."""
    input:
        plan.result("index/foldlex-index.json"),
        plan.alignments("score"),
    output:
        clusters=plan.result("clusters.parquet"),
        summary=plan.result("clusters.summary.parquet"),
        levels=plan.result("clusters.levels.parquet"),
        skipped=plan.result("clusters.skipped.parquet"),
        architectures=plan.architectures("clusters"),
    log:
        plan.log("cluster"),
    benchmark:
        plan.benchmark("cluster")
    localrule: plan.is_small("cluster")
    conda:
        plan.environment
    threads: plan.threads("cluster")
    resources:
        **plan.resources("cluster"),
    params:
        index=plan.index_folders(),
        options=plan.options("cluster.method", "search.model"),
    shell:
        "foldlex cluster {params.index:q} {params.options:q} --threads {threads}"
        " -o {output.clusters:q} 2>&1 | tee {log:q}"


use rule cluster as representatives with:
    output:
        clusters=plan.result("representatives.parquet"),
        summary=plan.result("representatives.summary.parquet"),
        levels=plan.result("representatives.levels.parquet"),
        skipped=plan.result("representatives.skipped.parquet"),
        architectures=plan.architectures("representatives"),
    log:
        plan.log("representatives"),
    benchmark:
        plan.benchmark("representatives")
    localrule: plan.is_small("representatives")
    threads: plan.threads("representatives")
    resources:
        **plan.resources("representatives"),
    params:
        index=plan.index_folders(),
        options=plan.options("cluster.min_tm", "cluster.coverage", "search.model"),
