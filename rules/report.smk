# layout.parquet, report.html and figures/.


rule layout:
    """Place the structures in two and three dimensions, with like ones together."""
    input:
        plan.result("index/foldlex-index.json"),
    output:
        plan.result("layout.parquet"),
    log:
        plan.log("layout"),
    benchmark:
        plan.benchmark("layout")
    localrule: plan.is_small("layout")
    conda:
        plan.environment
    threads: plan.threads("layout")
    resources:
        **plan.resources("layout"),
    params:
        index=plan.index_folders(),
        options=plan.options("search.model", "seed"),
    shell:
        "foldlex layout {params.index:q} {params.options:q} --threads {threads} -o {output:q}"
        " 2>&1 | tee {log:q}"


rule report:
    """Write the page."""
    input:
        plan.report_inputs,
        plan.result("settings.yaml"),
        plan.inputs("labels", "metadata"),
    output:
        report(plan.result("report.html"), category="Report"),
    log:
        plan.log("report"),
    benchmark:
        plan.benchmark("report")
    localrule: plan.is_small("report")
    conda:
        plan.environment
    threads: plan.threads("report")
    resources:
        **plan.resources("report"),
    params:
        options=plan.report_options("labels", "metadata", settings=[plan.result("settings.yaml")]),
        stamp=plan.stamp("labels", "metadata"),
    shell:
        "foldlex report {params.options:q} --threads {threads} -o {output:q} 2>&1 | tee {log:q}"


rule figures:
    """Draw the main figures."""
    input:
        plan.report_inputs,
        plan.figure_settings,
        plan.inputs("labels"),
    output:
        [report(path, category="Figures", subcategory=path[-3:].upper()) for path in plan.figures],
    log:
        plan.log("figures"),
    benchmark:
        plan.benchmark("figures")
    localrule: plan.is_small("figures")
    conda:
        plan.environment
    threads: plan.threads("figures")
    resources:
        **plan.resources("figures"),
    params:
        options=plan.report_options(
            "labels", settings=plan.figure_settings, output=plan.result("figures")
        ),
        stamp=plan.stamp("labels"),
    shell:
        "foldlex figures {params.options:q} --threads {threads} 2>&1 | tee {log:q}"
