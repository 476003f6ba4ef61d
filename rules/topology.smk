# topology.parquet, its summary, and in topology/ the same as text; on request, figures/topology.png.


rule predict_topology:
    """Find signal peptides, membrane helices and their sides."""
    input:
        plan.inputs("sequences", "topology.model", needs=["sequences"]),
    output:
        regions=plan.result("topology.parquet"),
        summary=plan.result("topology.summary.parquet"),
        gff3=plan.result("topology/topology.gff3"),
        three_line=plan.result("topology/topology.3line"),
        deeptmhmm=plan.result("topology/topology.deeptmhmm.3line"),
        tmhmm=plan.result("topology/topology.tmhmm.txt"),
    log:
        plan.log("predict_topology"),
    benchmark:
        plan.benchmark("predict_topology")
    localrule: plan.is_small("predict_topology")
    conda:
        plan.environment
    threads: plan.threads("predict_topology")
    resources:
        **plan.resources("predict_topology"),
    params:
        paths=plan.values("sequences"),
        options=plan.options("topology.model"),
        stamp=plan.stamp("sequences", "topology.model"),
    shell:
        "foldlex topology {params.paths:q} {params.options:q} --threads {threads}"
        " -o {output.regions:q} --summary {output.summary:q} --gff3 {output.gff3:q}"
        " --three-line {output.three_line:q} --deeptmhmm {output.deeptmhmm:q}"
        " --tmhmm {output.tmhmm:q} 2>&1 | tee {log:q}"


rule draw_topology:
    """Draw the one protein that is named."""
    input:
        plan.inputs("sequences", "topology.model", needs=["sequences", "topology.plot"]),
    output:
        plan.result("figures/topology.png"),
    log:
        plan.log("draw_topology"),
    benchmark:
        plan.benchmark("draw_topology")
    localrule: True
    conda:
        plan.environment
    params:
        paths=plan.values("sequences"),
        options=plan.options("topology.model", id=plan["topology.plot"]),
        stamp=plan.stamp("sequences", "topology.model"),
    shell:
        "foldlex plot-topology {params.paths:q} {params.options:q} -o {output:q} 2>&1 | tee {log:q}"
