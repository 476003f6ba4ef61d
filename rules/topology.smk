# topology.parquet, its summary, and the same in three text formats.

if plan.has("sequences"):

    rule predict_topology:
        """Find signal peptides, membrane helices and their sides."""
        input:
            plan.manifest("sequences", "topology.model"),
        output:
            regions=plan.result("topology.parquet"),
            summary=plan.result("topology.summary.parquet"),
            gff3=plan.result("topology.gff3"),
            three_line=plan.result("topology.3line"),
            tmhmm=plan.result("topology.tmhmm.txt"),
        log:
            plan.log("predict_topology"),
        conda:
            ENVIRONMENT
        threads: needs.threads("predict_topology")
        resources:
            **needs.of("predict_topology"),
        params:
            files=plan.paths("sequences"),
            options=plan.options("topology.model"),
            code=source_digest("sequences", "models"),
        shell:
            "python -m foldlex --costs {log:q}.json topology {params.files:q} {params.options:q}"
            " --threads {threads} -o {output.regions:q} --summary {output.summary:q}"
            " --gff3 {output.gff3:q} --three-line {output.three_line:q} --tmhmm {output.tmhmm:q}"
            " 2>&1 | tee {log:q}"

    plan.targets += rules.predict_topology.output
