# structures.parquet: every protein chain of the user's files and of the ids to download.

if plan.has("ids"):

    rule download:
        """Fetch the listed ids. The folder is no output, so that it survives a rerun."""
        input:
            plan.manifest("ids"),
        output:
            failed=plan.work("failed_downloads.parquet"),
        log:
            plan.log("download"),
        localrule: True
        conda:
            ENVIRONMENT
        params:
            ids=plan.paths("ids"),
            folder=literal(plan.result("downloads")),
            code=source_digest("download/downloading.py"),
        shell:
            "python -m foldlex download {params.ids:q} -o {params.folder:q}"
            " --failed {output.failed:q} 2>&1 | tee {log:q}"

    plan.skipped.append(rules.download.output.failed)


if plan.has_structures:

    rule read:
        """Read the files into one table."""
        input:
            plan.manifest("structures", "ids", "read.domains"),
            rules.download.output if plan.has("ids") else [],
        output:
            structures=plan.result("structures.parquet"),
            skipped=plan.work("read.skipped.parquet"),
        log:
            plan.log("read"),
        conda:
            ENVIRONMENT
        threads: 16
        params:
            files=plan.paths("structures"),
            downloads=literal(plan.result("downloads") if plan.has("ids") else []),
            options=flags(**config["read"]),
            code=source_digest("structures/reading.py"),
        shell:
            "python -m foldlex read {params.files:q} {params.downloads:q} {params.options:q}"
            " --threads {threads} -o {output.structures:q} --skipped {output.skipped:q}"
            " 2>&1 | tee {log:q}"

    plan.targets.append(rules.read.output.structures)
    plan.skipped.append(rules.read.output.skipped)
