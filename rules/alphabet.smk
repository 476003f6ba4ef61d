# An indexing, tree and evaluation: alphabet/ for two sets, alphabet_FEATURE/ for annotations.

from foldlex.workflow.alphabets import alphabet_experiments

with stop_on_error():
    EXPERIMENTS = alphabet_experiments(plan)


if plan.has("uniprot_query"):

    rule uniprot:
        """Download the annotated proteins that the query finds."""
        output:
            plan.result("uniprot.tsv"),
        log:
            plan.log("uniprot"),
        localrule: True
        conda:
            ENVIRONMENT
        params:
            query=literal(config["uniprot_query"]),
            options=flags(**config["uniprot"]),
        shell:
            "python -m foldlex --costs {log:q}.json uniprot {params.options:q} -o {output:q}"
            " -- {params.query:q} 2>&1 | tee {log:q}"


for experiment in EXPERIMENTS:
    if experiment.feature:

        rule:
            name:
                f"cut_{experiment.feature}"
            input:
                rules.uniprot.output if plan.has("uniprot_query") else plan.manifest("annotated"),
            output:
                experiment.sets,
            log:
                plan.log(f"cut_{experiment.feature}"),
            conda:
                ENVIRONMENT
            threads: needs.threads(f"cut_{experiment.feature}", like="alphabet")
            resources:
                **needs.of(f"cut_{experiment.feature}"),
            params:
                annotated=literal(config["annotated"] or plan.result("uniprot.tsv")),
                folder=literal(plan.result(experiment.name)),
                feature=experiment.feature,
                options=plan.options("segments.length", "segments.experimental", "seed"),
                code=source_digest("sequences"),
            shell:
                "python -m foldlex --costs {log:q}.json segments {params.annotated:q}"
                " --feature {params.feature:q} {params.options:q} -o {params.folder:q}"
                " 2>&1 | tee {log:q}"

    rule:
        name:
            experiment.name
        input:
            experiment.sets if experiment.feature else plan.manifest("positives", "negatives"),
        output:
            [
                (
                    report(file, category="Figures", subcategory="SVG")
                    if file.endswith(".svg")
                    else file
                )
                for file in experiment.results
            ],
        log:
            plan.log(experiment.name),
        conda:
            ENVIRONMENT
        threads: needs.threads(experiment.name, like="alphabet")
        resources:
            **needs.of(experiment.name),
        params:
            sets=literal(experiment.sets),
            folder=literal(plan.result(experiment.name)),
            options=flags(**config["alphabet"], seed=config["seed"]),
            code=source_digest("sequences"),
        shell:
            "python -m foldlex --costs {log:q}.json alphabet {params.sets:q} {params.options:q}"
            " --threads {threads} -o {params.folder:q} 2>&1 | tee {log:q}"

    plan.targets += experiment.results


if plan.has("positives") and not plan.has("example"):
    plan.skipped.append(plan.result("alphabet/left_out.parquet"))
