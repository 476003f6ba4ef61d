# skipped.parquet: every input that a stage left out, and why. Include it after them.

if plan.skipped:

    rule gather_skipped:
        """Join the stages' lists, and count them on the terminal."""
        input:
            tables=plan.skipped,
            others=plan.other_files(),
        output:
            plan.result("skipped.parquet"),
        log:
            plan.log("gather_skipped"),
        localrule: True
        conda:
            ENVIRONMENT
        params:
            code=source_digest("workflow"),
        shell:
            "python -m foldlex --costs {log:q}.json gather-skipped {input.tables:q} -o {output:q}"
            " --other-files {input.others:q} 2>&1 | tee {log:q}"

    plan.targets += rules.gather_skipped.output
