# structures.parquet: every protein chain of the user's files and of the ids to download.
# domains.parquet: the domains of each chain.


rule download:
    """Fetch the listed ids. The folder is no output, so that it survives a rerun."""
    input:
        plan.inputs("ids", needs=["ids"]),
    output:
        failed=plan.work("failed_downloads.parquet"),
    log:
        plan.log("download"),
    benchmark:
        plan.benchmark("download")
    localrule: True
    conda:
        plan.environment
    params:
        ids=plan.values("ids"),
        options=plan.options(output=plan.result("downloads")),
        stamp=plan.stamp("ids"),
    shell:
        "foldlex download {params.ids:q} {params.options:q} --failed {output.failed:q}"
        " 2>&1 | tee {log:q}"


rule list_files:
    """List the structure files, with their sizes and time stamps."""
    input:
        plan.inputs("structures"),
    output:
        plan.work("structures.manifest"),
    log:
        plan.log("list_files"),
    benchmark:
        plan.benchmark("list_files")
    localrule: True
    conda:
        plan.environment
    params:
        paths=plan.values("structures"),
        stamp=plan.stamp("structures"),
    shell:
        "printf '%s\\0' {params.paths:q} | foldlex list-files -o {output:q} 2>&1 | tee {log:q}"


rule read_part:
    """Read the files that their paths assign to one shard."""
    input:
        plan.inputs("structures"),
    output:
        plan.work(f"{plan.shard('read_part')}.npz"),
    log:
        plan.log(plan.shard("read_part")),
    benchmark:
        plan.benchmark(plan.shard("read_part"))
    conda:
        plan.environment
    threads: plan.threads("read_part")
    resources:
        **plan.resources("read_part"),
    params:
        manifest=plan.part_manifest,
        options=plan.reading_options("exclude", "models", "assembly"),
        stamp=plan.part_stamp(),
    shell:
        "foldlex read-part {params.manifest:q} {params.options:q} --threads {threads}"
        " -o {output:q} 2>&1 | tee {log:q}"


rule read:
    """Join the shards into one table, and read whatever they lack."""
    input:
        manifest=plan.work("structures.manifest"),
        parts=plan.shards("read_part", ".npz"),
        domains=plan.inputs("read.domains"),
        downloaded=plan.work("failed_downloads.parquet") if plan["ids"] else [],
    output:
        structures=plan.result("structures.parquet"),
        skipped=plan.work("read.skipped.parquet"),
    log:
        plan.log("read"),
    benchmark:
        plan.benchmark("read")
    localrule: plan.is_small("read")
    conda:
        plan.environment
    threads: plan.threads("read")
    resources:
        **plan.resources("read"),
    params:
        options=plan.reading_options(
            also=plan.result("downloads") if plan["ids"] else None, cache=plan.reading_cache
        ),
        stamp=plan.stamp("read.domains"),
    shell:
        "foldlex read-join {input.manifest:q} {input.parts:q} {params.options:q}"
        " --threads {threads} -o {output.structures:q} --skipped {output.skipped:q}"
        " 2>&1 | tee {log:q}"


# With read.domains, structures.parquet holds domains. These are the chains that they came from.
use rule read as read_chains with:
    input:
        manifest=plan.work("structures.manifest"),
        parts=plan.shards("read_part", ".npz"),
        cached=plan.result("structures.parquet"),  # By then, no file needs to be opened again.
    output:
        structures=plan.work("chains.parquet"),
        skipped=plan.work("chains.skipped.parquet"),
    log:
        plan.log("read_chains"),
    benchmark:
        plan.benchmark("read_chains")
    params:
        options=plan.reading_options(
            leave_out=["domains"],
            also=plan.result("downloads") if plan["ids"] else None,
            cache=plan.reading_cache,
        ),


rule find_domains:
    """Divide each whole chain into domains."""
    input:
        plan.whole_chains,
    output:
        domains=plan.result("domains.parquet"),
        skipped=plan.work("domains.skipped.parquet"),
    log:
        plan.log("find_domains"),
    benchmark:
        plan.benchmark("find_domains")
    localrule: plan.is_small("find_domains")
    conda:
        plan.environment
    threads: plan.threads("find_domains")
    resources:
        **plan.resources("find_domains"),
    shell:
        "foldlex domains {input:q} --threads {threads} -o {output.domains:q}"
        " --skipped {output.skipped:q} 2>&1 | tee {log:q}"
