# hits.parquet, all against all; with a reference, reference_hits.parquet and classification.parquet.

MODEL = config["search"]["model"]
MODEL_CHANGE = plan.manifest("search.model") if MODEL else []
SEARCH_OPTIONS = flags(**config["search"])
SEARCH_CODE = source_digest("search/searching.py", "models/search.npz")


if plan.has_structures:

    rule index:
        """Encode the structures. The folder's store is no output, so that it survives a rerun."""
        input:
            structures=rules.read.output.structures,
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
            code=source_digest("search/index.py", "models/search.npz"),
        shell:
            "python -m foldlex --costs {log:q}.json index {input.structures:q} {params.options:q}"
            " --threads {threads} -o {params.folder:q} 2>&1 | tee {log:q}"

    rule search:
        """Search the structures against one another."""
        input:
            rules.index.output,
        output:
            hits=plan.result("hits.parquet"),
            repeats=plan.result("hits.repeats.parquet"),
            unmatched=plan.result("hits.unmatched.parquet"),
            skipped=plan.result("hits.skipped.parquet"),
        log:
            plan.log("search"),
        conda:
            ENVIRONMENT
        threads: needs.threads("search")
        resources:
            **needs.of("search"),
        params:
            sides=literal(plan.result("index")),
            options=SEARCH_OPTIONS,
            code=SEARCH_CODE,
        shell:
            "python -m foldlex --costs {log:q}.json search {params.sides:q} {params.options:q}"
            " --threads {threads} -o {output.hits:q} 2>&1 | tee {log:q}"

    plan.targets += rules.search.output
    plan.skipped.append(rules.search.output.skipped)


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
                code=rules.index.params.code,
            shell:
                "python -m foldlex --costs {log:q}.json index {params.files:q} {params.options:q}"
                " --threads {threads} -o {params.folder:q} 2>&1 | tee {log:q}"

    use rule search as search_reference with:
        input:
            rules.index.output,
            REFERENCE_CHANGE,
        output:
            hits=plan.result("reference_hits.parquet"),
            repeats=plan.result("reference_hits.repeats.parquet"),
            unmatched=plan.result("reference_hits.unmatched.parquet"),
            skipped=plan.result("reference_hits.skipped.parquet"),
        log:
            plan.log("search_reference"),
        threads: needs.threads("search_reference")
        resources:
            **needs.of("search_reference"),
        params:
            sides=literal([plan.result("index"), REFERENCE]),
            options=SEARCH_OPTIONS,
            code=SEARCH_CODE,

    plan.targets += rules.search_reference.output
    plan.skipped.append(rules.search_reference.output.skipped)


if plan.has_structures and plan.has("reference") and plan.has("labels"):

    rule classify:
        """Transfer the reference's labels to the structures."""
        input:
            rules.index.output,
            REFERENCE_CHANGE,
            plan.manifest("labels"),
        output:
            plan.result("classification.parquet"),
        log:
            plan.log("classify"),
        conda:
            ENVIRONMENT
        threads: needs.threads("classify")
        resources:
            **needs.of("classify"),
        params:
            sides=literal([plan.result("index"), REFERENCE]),
            options=flags(**config["classify"], labels=config["labels"], model=MODEL),
            code=source_digest("search/classifying.py", "models/search.npz"),
        shell:
            "python -m foldlex --costs {log:q}.json classify {params.sides:q} {params.options:q}"
            " --threads {threads} -o {output:q} 2>&1 | tee {log:q}"

    plan.targets += rules.classify.output


if plan.has_structures and plan.has("labels"):

    rule train:
        """Train a search model on the labelled structures. Runs only when named: snakemake train."""
        input:
            structures=rules.read.output.structures,
            labels=plan.manifest("labels"),
        output:
            plan.result("model.npz"),
        log:
            plan.log("train"),
        conda:
            ENVIRONMENT
        threads: needs.threads("train")
        resources:
            **needs.of("train"),
        params:
            options=flags(**config["train"], labels=config["labels"], seed=config["seed"]),
            code=source_digest("training/training.py"),
        shell:
            "python -m foldlex --costs {log:q}.json train {input.structures:q} {params.options:q}"
            " --threads {threads} -o {output:q} 2>&1 | tee {log:q}"
