# clusters.parquet: families, superfamilies and folds; on request, representatives.parquet.

CLUSTER_LIMITS = {key: config["cluster"][key] for key in ("min_tm", "coverage")}
CLUSTER_CODE = source_digest("cluster", "models")


if plan.has_structures and config["all_against_all"]:

    rule cluster:
        """Join the pair scores into three levels."""
        input:
            rules.index.output,
            scored(SCORINGS, "align"),
        output:
            clusters=plan.result("clusters.parquet"),
            summary=plan.result("clusters.summary.parquet"),
            levels=plan.result("clusters.levels.parquet"),
            skipped=plan.result("clusters.skipped.parquet"),
        log:
            plan.log("cluster"),
        conda:
            ENVIRONMENT
        threads: needs.threads("cluster")
        resources:
            **needs.of("cluster"),
        params:
            folder=rules.index.params.folder,
            options=flags(method=config["cluster"]["method"], model=MODEL),
            code=CLUSTER_CODE,
        shell:
            "python -m foldlex --costs {log:q}.json cluster {params.folder:q} {params.options:q}"
            " --threads {threads} -o {output.clusters:q} 2>&1 | tee {log:q}"

    plan.targets += rules.cluster.output


if plan.result("clusters.parquet") in plan.targets and set(CLUSTER_LIMITS.values()) != {None}:

    use rule cluster as representatives with:
        output:
            clusters=plan.result("representatives.parquet"),
            summary=plan.result("representatives.summary.parquet"),
            levels=plan.result("representatives.levels.parquet"),
            skipped=plan.result("representatives.skipped.parquet"),
        log:
            plan.log("representatives"),
        threads: needs.threads("representatives")
        resources:
            **needs.of("representatives"),
        params:
            folder=rules.index.params.folder,
            options=flags(**CLUSTER_LIMITS, model=MODEL),
            code=CLUSTER_CODE,

    plan.targets += rules.representatives.output
