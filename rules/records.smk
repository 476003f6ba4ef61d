# What a run says of itself: settings.yaml, skipped.parquet, summary.tsv, inputs.tsv, provenance.json.


rule settings:
    """Write down every setting, in a form that --configfile takes."""
    input:
        plan.inputs(),
    output:
        plan.result("settings.yaml"),
    log:
        plan.log("settings"),
    benchmark:
        plan.benchmark("settings")
    localrule: True
    conda:
        plan.environment
    params:
        text=plan.settings_text,
    shell:
        "printf %s {params.text:q} > {output:q} 2> {log:q}"


rule gather_skipped:
    """Join the stages' lists of what they left out, and count it on the terminal."""
    input:
        tables=plan.skipped_tables,
        index=plan.own_index,
        structures=plan.inputs("structures"),
    output:
        plan.result("skipped.parquet"),
    log:
        plan.log("gather_skipped"),
    benchmark:
        plan.benchmark("gather_skipped")
    localrule: True
    conda:
        plan.environment
    params:
        paths=plan.values("structures"),
        unencoded=plan.unencoded,
        stamp=plan.other_files_stamp(),
    shell:
        "printf '%s\\0' {params.paths:q} | foldlex gather-skipped {input.tables:q}"
        " {params.unencoded:q} --piped -o {output:q} 2>&1 | tee {log:q}"


rule summarise:
    """Join the tables into a row for each chain, and put what was found in words."""
    input:
        plan.summary_inputs,
        plan.own_index,
        plan.inputs(*plan.own_labels),
    output:
        summary=plan.result("summary.tsv"),
        findings=plan.work("findings.txt"),
    log:
        plan.log("summarise"),
    benchmark:
        plan.benchmark("summarise")
    localrule: plan.is_small("summarise")
    conda:
        plan.environment
    threads: plan.threads("summarise")
    resources:
        **plan.resources("summarise"),
    params:
        options=plan.summary_options(),
        stamp=plan.stamp(*plan.own_labels),
    shell:
        "foldlex summarise {params.options:q} -o {output.summary:q} --findings {output.findings:q}"
        " 2>&1 | tee {log:q}"


rule provenance:
    """Delete the results that are no longer asked for, and record the finished run."""
    input:
        settings=plan.result("settings.yaml"),
        results=plan.finished_results,
        manifest=[plan.work("structures.manifest")] if plan["structures"] else [],
    output:
        inputs=plan.result("inputs.tsv"),
        provenance=plan.result("provenance.json"),
    log:
        plan.log("provenance"),
    benchmark:
        plan.benchmark("provenance")
    localrule: True
    conda:
        plan.environment
    params:
        options=lambda wildcards, input: [f"--manifest={path}" for path in input.manifest],
    shell:
        "foldlex finish-run {input.settings:q} {input.results:q} {params.options:q}"
        " 2>&1 | tee {log:q}"
