# structures.parquet: every protein chain of the user's files and of the ids to download.

if plan.has("ids"):
    from foldlex.workflow.retries import retry_sign

    FAILED_DOWNLOADS = plan.work("failed_downloads.parquet")

    rule download:
        """Fetch the listed ids. The folder is no output, so that it survives a rerun."""
        input:
            plan.manifest("ids"),
            retry_sign(plan, FAILED_DOWNLOADS),
        output:
            failed=FAILED_DOWNLOADS,
        log:
            plan.log("download"),
        localrule: True
        conda:
            ENVIRONMENT
        params:
            ids=plan.paths("ids"),
            folder=literal(plan.result("downloads")),
            code=source_digest("structures"),
        shell:
            "python -m foldlex --costs {log:q}.json download {params.ids:q} -o {params.folder:q}"
            " --failed {output.failed:q} 2>&1 | tee {log:q}"

    plan.skipped.append(rules.download.output.failed)


PART = plan.work(plan.shard("read_part"))


if plan.read_parts:

    rule read_part:
        """Read the files that their paths assign to one shard."""
        input:
            manifest=f"{PART}.manifest",
        output:
            f"{PART}.npz",
        log:
            plan.log(plan.shard("read_part")),
        conda:
            ENVIRONMENT
        threads: needs.threads("read_part")
        resources:
            **needs.of("read_part"),
        params:
            options=plan.options("read.exclude"),
            code=source_digest("structures"),
        shell:
            "python -m foldlex --costs {log:q}.json read-part {input.manifest:q} {params.options:q}"
            " --threads {threads} -o {output:q} 2>&1 | tee {log:q}"


if plan.has_structures:

    rule read:
        """Join the shards into one table, and read whatever they lack."""
        input:
            manifest=plan.manifest("structures"),
            parts=[f"{PART.format(part=part)}.npz" for part in plan.read_parts],
            domains=plan.manifest("read.domains"),
            downloaded=rules.download.output if plan.has("ids") else [],
        output:
            structures=plan.result("structures.parquet"),
            skipped=plan.work("read.skipped.parquet"),
        log:
            plan.log("read"),
        conda:
            ENVIRONMENT
        threads: needs.threads("read")
        resources:
            **needs.of("read"),
        params:
            options=flags(
                **config["read"],
                also=plan.result("downloads") if plan.has("ids") else None,
                cache=None if plan.read_parts else plan.cache("reading.npz"),
            ),
            code=source_digest("structures"),
        shell:
            "python -m foldlex --costs {log:q}.json read-join {input.manifest:q} {input.parts:q}"
            " {params.options:q} --threads {threads} -o {output.structures:q}"
            " --skipped {output.skipped:q} 2>&1 | tee {log:q}"

    plan.targets.append(rules.read.output.structures)
    plan.skipped.append(rules.read.output.skipped)
