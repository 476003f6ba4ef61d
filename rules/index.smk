# index/ and reference_index/: the encodings and pair scores that every search starts from.
# An index's store is no rule's output, so that it survives a rerun.

MODEL = config["search"]["model"]
MODEL_CHANGE = plan.manifest("search.model") if MODEL else []
INDEX_CODE = source_digest("index", "structures", "models")
ENCODED = plan.work(f"{plan.shard('encode')}.done") if plan.sizes.shards > 1 else None


if plan.has_structures and ENCODED:

    rule encode:
        """Add to the store what it lacks of one shard of the structures."""
        input:
            structures=rules.read.output.structures,
            model=MODEL_CHANGE,
        output:
            touch(ENCODED),
        log:
            plan.log(plan.shard("encode")),
        conda:
            ENVIRONMENT
        threads: needs.threads("encode")
        resources:
            **needs.of("encode"),
        params:
            options=flags(parts=plan.sizes.shards, model=MODEL, output=plan.result("index")),
            code=INDEX_CODE,
        shell:
            "python -m foldlex --costs {log:q}.json encode {input.structures:q} {params.options:q}"
            " --part {wildcards.part} --threads {threads} 2>&1 | tee {log:q}"


if plan.has_structures:

    rule index:
        """List the members, and encode those that the store still lacks."""
        input:
            structures=rules.read.output.structures,
            encoded=plan.every_shard(ENCODED) if ENCODED else [],
            model=MODEL_CHANGE,
        output:
            plan.result("index/foldlex-index.json"),
        log:
            plan.log("index"),
        conda:
            ENVIRONMENT
        threads: needs.threads("index")
        resources:
            **needs.of("index"),
        params:
            folder=literal(plan.result("index")),
            options=flags(model=MODEL),
            code=INDEX_CODE,
        shell:
            "python -m foldlex --costs {log:q}.json index {input.structures:q} {params.options:q}"
            " --threads {threads} -o {params.folder:q} 2>&1 | tee {log:q}"


if plan.has_structures and plan.has("reference"):
    # An index of the user's own is used as it is.
    PREBUILT = (
        len(config["reference"]) == 1
        and Path(config["reference"][0], "foldlex-index.json").is_file()
    )
    REFERENCE = config["reference"][0] if PREBUILT else plan.result("reference_index")
    REFERENCE_CHANGE = (
        plan.manifest("reference")
        if PREBUILT
        else plan.result("reference_index/foldlex-index.json")
    )

    if not PREBUILT:

        rule index_reference:
            """Encode the reference."""
            input:
                reference=plan.manifest("reference"),
                model=MODEL_CHANGE,
            output:
                REFERENCE_CHANGE,
            log:
                plan.log("index_reference"),
            conda:
                ENVIRONMENT
            threads: needs.threads("index_reference")
            resources:
                **needs.of("index_reference"),
            params:
                files=plan.paths("reference"),
                folder=literal(REFERENCE),
                options=flags(model=MODEL),
                code=INDEX_CODE,
            shell:
                "python -m foldlex --costs {log:q}.json index {params.files:q} {params.options:q}"
                " --threads {threads} -o {params.folder:q} 2>&1 | tee {log:q}"


SCORINGS = scorings(plan)

for scoring in SCORINGS:

    rule:
        name:
            scoring.name
        input:
            rules.index.output,
            REFERENCE_CHANGE if scoring.of_reference else [],
        output:
            touch(plan.work(f"{scoring.shard}.done")),
        log:
            plan.log(scoring.shard),
        conda:
            ENVIRONMENT
        threads: needs.threads(scoring.name, like=scoring.kind)
        resources:
            **needs.of(scoring.name),
        params:
            sides=literal([plan.result("index"), *([REFERENCE] if scoring.of_reference else [])]),
            options=flags(**scoring.options, model=MODEL),
            code=source_digest("search", "models"),
        shell:
            "python -m foldlex --costs {log:q}.json score {params.sides:q} {params.options:q}"
            " --part {wildcards.part} --threads {threads} 2>&1 | tee {log:q}"
