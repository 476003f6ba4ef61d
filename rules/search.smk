# hits.parquet, all against all; with a reference, reference_hits.parquet and classification.parquet.

SEARCHES = {
    "search": ("all_against_all", "hits"),
    "search_reference": ("reference", "reference_hits"),
}

for search, (asked_by, stem) in SEARCHES.items():
    if plan.has_structures and plan.has(asked_by):
        OF_REFERENCE = asked_by == "reference"

        rule:
            name:
                search
            input:
                rules.index.output,
                REFERENCE_CHANGE if OF_REFERENCE else [],
                scored(SCORINGS, config["search"]["mode"], OF_REFERENCE),
            output:
                hits=plan.result(f"{stem}.parquet"),
                repeats=plan.result(f"{stem}.repeats.parquet"),
                unmatched=plan.result(f"{stem}.unmatched.parquet"),
                skipped=plan.result(f"{stem}.skipped.parquet"),
            log:
                plan.log(search),
            conda:
                ENVIRONMENT
            threads: needs.threads(search)
            resources:
                **needs.of(search),
            params:
                sides=literal([plan.result("index"), *([REFERENCE] if OF_REFERENCE else [])]),
                options=flags(**config["search"]),
                code=source_digest("search", "models"),
            shell:
                "python -m foldlex --costs {log:q}.json search {params.sides:q} {params.options:q}"
                " --threads {threads} -o {output.hits:q} 2>&1 | tee {log:q}"

        plan.targets += getattr(rules, search).output
        plan.skipped.append(plan.result(f"{stem}.skipped.parquet"))


if plan.has_structures and plan.has("reference") and plan.has("labels"):

    rule classify:
        """Transfer the reference's labels to the structures."""
        input:
            rules.index.output,
            REFERENCE_CHANGE,
            scored(SCORINGS, "align", of_reference=True),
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
            code=source_digest("classify", "models"),
        shell:
            "python -m foldlex --costs {log:q}.json classify {params.sides:q} {params.options:q}"
            " --threads {threads} -o {output:q} 2>&1 | tee {log:q}"

    plan.targets += rules.classify.output


# A model that is in use is an input, which no rule may replace.
USES_TRAINED = MODEL and Path(MODEL).resolve() == Path(plan.result("model.npz")).resolve()


if plan.has_structures and plan.has("labels") and not USES_TRAINED:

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
            code=source_digest("train"),
        shell:
            "python -m foldlex --costs {log:q}.json train {input.structures:q} {params.options:q}"
            " --threads {threads} -o {output:q} 2>&1 | tee {log:q}"
