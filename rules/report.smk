# layout.parquet, report.html and the figures. Include this file last: its rules wait for every
# table, since Snakemake starts no job after one has failed.

from foldlex.report.figure_files import figure_formats
from foldlex.workflow.report import settings_digest

if plan.has_structures:

    rule layout:
        """Place the structures in two and three dimensions, with like ones together."""
        input:
            rules.index.output,
            # As plain text: ancient() would mark the tables themselves, for every rule.
            waits_for=ancient(sorted(set(map(str, plan.targets)) - set(rules.index.output))),
        output:
            plan.result("layout.parquet"),
        log:
            plan.log("layout"),
        conda:
            ENVIRONMENT
        threads: needs.threads("layout", like="report")
        resources:
            **needs.of("layout"),
        params:
            folder=literal(plan.result("index")),
            options=plan.options("search.model", "seed"),
            code=source_digest("search"),
        shell:
            "python -m foldlex --costs {log:q}.json layout {params.folder:q} {params.options:q}"
            " --threads {threads} -o {output:q} 2>&1 | tee {log:q}"

    plan.targets += rules.layout.output


TABLES = list(plan.targets)
FIGURES = figure_formats([Path(name).relative_to(plan.result("")).as_posix() for name in TABLES])


if FIGURES:

    rule report:
        """Write the page. It reads the folder, and settings.yaml for the labels and metadata."""
        input:
            tables=TABLES,
            annotations=plan.manifest("labels", "metadata"),
        output:
            report(plan.result("report.html"), category="Report"),
        log:
            plan.log("report"),
        conda:
            ENVIRONMENT
        threads: needs.threads("report")
        resources:
            **needs.of("report"),
        params:
            folder=literal(plan.result("")),
            settings=literal(settings_digest(config)),
            code=source_digest("report"),
        shell:
            "python -m foldlex --costs {log:q}.json report {params.folder:q} --threads {threads}"
            " -o {output:q} 2>&1 | tee {log:q}"

    rule figures:
        """Draw the main figures, each beside its table."""
        input:
            tables=TABLES,
            labels=plan.manifest("labels"),
        output:
            [
                report(
                    plan.result(f"{name}.{suffix}"), category="Figures", subcategory=suffix.upper()
                )
                for name, suffixes in FIGURES.items()
                for suffix in suffixes
            ],
        log:
            plan.log("figures"),
        conda:
            ENVIRONMENT
        threads: needs.threads("figures")
        resources:
            **needs.of("figures"),
        params:
            folder=literal(plan.result("")),
            code=source_digest("report"),
        shell:
            "python -m foldlex --costs {log:q}.json figures {params.folder:q} --threads {threads}"
            " -o {params.folder:q} 2>&1 | tee {log:q}"

    plan.targets += [*rules.report.output, *rules.figures.output]


if plan.has("sequences") and plan.has("topology.plot"):

    rule draw_topology:
        """Draw the one protein that is named."""
        input:
            TABLES,
        output:
            plan.result("topology.png"),
        log:
            plan.log("draw_topology"),
        localrule: True
        conda:
            ENVIRONMENT
        params:
            files=plan.paths("sequences"),
            options=flags(id=config["topology"]["plot"], model=config["topology"]["model"]),
            code=source_digest("sequences"),
        shell:
            "python -m foldlex --costs {log:q}.json plot-topology {params.files:q}"
            " {params.options:q} -o {output:q} 2>&1 | tee {log:q}"

    plan.targets += rules.draw_topology.output
