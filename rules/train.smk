# model.npz, which is made only when named: snakemake train.


rule train:
    """Train a search model on the labelled structures."""
    input:
        structures=plan.result("structures.parquet"),
        labels=plan.inputs("labels", needs=["labels"]),
    output:
        plan.result("model.npz"),
    log:
        plan.log("train"),
    benchmark:
        plan.benchmark("train")
    localrule: plan.is_small("train")
    conda:
        plan.environment
    threads: plan.threads("train")
    resources:
        **plan.resources("train"),
    params:
        options=plan.options("train", "labels", "seed"),
        stamp=plan.stamp("labels"),
    shell:
        "foldlex train {input.structures:q} {params.options:q} --threads {threads} -o {output:q}"
        " 2>&1 | tee {log:q}"
