# index/ and reference_index/: the encodings and pair scores that every search starts from.
# An index's store is no rule's output, so that it survives a rerun. Its list of members stands for
# the index, and a sentinel for each shard that was added to the store.


rule encode:
    """Add to the store what it lacks of one shard of the structures."""
    input:
        structures=plan.result("structures.parquet"),
        model=plan.inputs("search.model"),
    output:
        touch(plan.work(f"{plan.shard('encode')}.done")),
    log:
        plan.log(plan.shard("encode")),
    benchmark:
        plan.benchmark(plan.shard("encode"))
    conda:
        plan.environment
    threads: plan.threads("encode")
    resources:
        **plan.resources("encode"),
    params:
        options=plan.options("search.model", parts=plan.sizes.shards, output=plan.result("index")),
        stamp=plan.stamp("search.model"),
    shell:
        "foldlex encode {input.structures:q} {params.options:q} --part {wildcards.part}"
        " --threads {threads} 2>&1 | tee {log:q}"


rule index:
    """List the members, and encode those that the store still lacks."""
    input:
        structures=plan.result("structures.parquet"),
        encoded=plan.shards("encode", ".done") if plan.sizes.shards > 1 else [],
        model=plan.inputs("search.model"),
    output:
        plan.result("index/foldlex-index.json"),
    log:
        plan.log("index"),
    benchmark:
        plan.benchmark("index")
    localrule: plan.is_small("index")
    conda:
        plan.environment
    threads: plan.threads("index")
    resources:
        **plan.resources("index"),
    params:
        options=plan.options("search.model", output=plan.result("index")),
        stamp=plan.stamp("search.model"),
    shell:
        "foldlex index {input.structures:q} {params.options:q} --drop --threads {threads}"
        " 2>&1 | tee {log:q}"


rule index_reference:
    """Encode the reference, unless it is an index already."""
    input:
        plan.inputs("reference", "search.model", needs=["reference"]),
    output:
        plan.result("reference_index/foldlex-index.json"),
    log:
        plan.log("index_reference"),
    benchmark:
        plan.benchmark("index_reference")
    localrule: plan.is_small("index_reference")
    conda:
        plan.environment
    threads: plan.threads("index_reference")
    resources:
        **plan.resources("index_reference"),
    params:
        paths=plan.values("reference"),
        reading=plan.reading_options(leave_out=["chains", "exclude", "domains"]),
        options=plan.options("search.model", output=plan.result("reference_index")),
        stamp=plan.stamp("reference", "search.model"),
    shell:
        "foldlex index {params.paths:q} {params.reading:q} {params.options:q} --drop"
        " --threads {threads} 2>&1 | tee {log:q}"


rule fetch_reference:
    """Fetch and index a named set, such as scope40, unless the user's cache has it."""
    input:
        plan.inputs("search.model", needs=["reference"]),
    output:
        touch(plan.work("fetch_reference.done")),
    log:
        plan.log("fetch_reference"),
    benchmark:
        plan.benchmark("fetch_reference")
    localrule: True
    conda:
        plan.environment
    threads: plan.threads("index_reference")
    params:
        name=plan.values("reference"),
        options=plan.options("search.model"),
        stamp=plan.stamp("search.model"),
    shell:
        "foldlex fetch-reference {params.name:q} {params.options:q} --threads {threads}"
        " 2>&1 | tee {log:q}"


rule score:
    """Store the scores of one shard of the pairs."""
    input:
        plan.result("index/foldlex-index.json"),
    output:
        touch(plan.work(f"{plan.shard('score')}.done")),
    log:
        plan.log(plan.shard("score")),
    benchmark:
        plan.benchmark(plan.shard("score"))
    localrule: plan.is_small("score")
    conda:
        plan.environment
    threads: plan.threads("score")
    resources:
        **plan.resources("score"),
    params:
        indexes=plan.index_folders(),
        options=plan.score_options("score"),
    shell:
        "foldlex score {params.indexes:q} {params.options:q} --part {wildcards.part}"
        " --threads {threads} 2>&1 | tee {log:q}"


use rule score as score_reference with:
    input:
        plan.result("index/foldlex-index.json"),
        plan.reference_index,
    output:
        touch(plan.work(f"{plan.shard('score_reference')}.done")),
    log:
        plan.log(plan.shard("score_reference")),
    benchmark:
        plan.benchmark(plan.shard("score_reference"))
    localrule: plan.is_small("score_reference")
    threads: plan.threads("score_reference")
    resources:
        **plan.resources("score_reference"),
    params:
        indexes=plan.index_folders(with_reference=True),
        options=plan.score_options("score_reference"),
        stamp=plan.reference_stamp(),


# Clustering and classifying need alignments, even if the search's mode is profile.
use rule score as score_aligned with:
    output:
        touch(plan.work(f"{plan.shard('score_aligned')}.done")),
    log:
        plan.log(plan.shard("score_aligned")),
    benchmark:
        plan.benchmark(plan.shard("score_aligned"))
    localrule: plan.is_small("score")
    threads: plan.threads("score")
    resources:
        **plan.resources("score"),
    params:
        indexes=plan.index_folders(),
        options=plan.score_options("score_aligned"),


use rule score as score_reference_aligned with:
    input:
        plan.result("index/foldlex-index.json"),
        plan.reference_index,
    output:
        touch(plan.work(f"{plan.shard('score_reference_aligned')}.done")),
    log:
        plan.log(plan.shard("score_reference_aligned")),
    benchmark:
        plan.benchmark(plan.shard("score_reference_aligned"))
    localrule: plan.is_small("score_reference")
    threads: plan.threads("score_reference")
    resources:
        **plan.resources("score_reference"),
    params:
        indexes=plan.index_folders(with_reference=True),
        options=plan.score_options("score_reference_aligned"),
        stamp=plan.reference_stamp(),
