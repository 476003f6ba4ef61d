# An indexing, tree and evaluation: alphabet/ for two sets, alphabet_FEATURE/ for annotations.


rule uniprot:
    """Download the annotated proteins that the query finds."""
    input:
        plan.inputs(needs=["uniprot_query"]),
    output:
        plan.result("uniprot.tsv"),
    log:
        plan.log("uniprot"),
    benchmark:
        plan.benchmark("uniprot")
    localrule: True
    conda:
        plan.environment
    params:
        query=plan.values("uniprot_query"),
        options=plan.options("uniprot"),
    shell:
        "foldlex uniprot {params.options:q} -o {output:q} -- {params.query:q} 2>&1 | tee {log:q}"


rule cut_segments:
    """Cut the positives and negatives of one feature from annotated proteins."""
    input:
        plan.result("uniprot.tsv")
        if plan["uniprot_query"]
        else plan.inputs("annotated", needs=["annotated"]),
    output:
        plan.cut_sets("alphabet_{feature}"),
    log:
        plan.log("cut_{feature}"),
    benchmark:
        plan.benchmark("cut_{feature}")
    localrule: plan.is_small("alphabet")
    conda:
        plan.environment
    threads: plan.threads("alphabet")
    resources:
        **plan.resources("alphabet"),
    params:
        annotated=plan.values("annotated") if plan["annotated"] else plan.result("uniprot.tsv"),
        options=plan.options("segments.length", "segments.experimental", "seed"),
        folder=subpath(output[0], parent=True),
        stamp=plan.stamp("annotated"),
    shell:
        "foldlex segments {params.annotated:q} --feature {wildcards.feature:q} {params.options:q}"
        " -o {params.folder:q} 2>&1 | tee {log:q}"


rule alphabet:
    """Learn an alphabet and a pattern tree that tell the positives from the negatives."""
    input:
        plan.inputs("positives", "negatives", needs=["positives"]),
    output:
        plan.alphabet_files("alphabet"),
        picture=report(
            plan.result("alphabet/dendrogram.svg"), category="Figures", subcategory="SVG"
        ),
    log:
        plan.log("alphabet"),
    benchmark:
        plan.benchmark("alphabet")
    localrule: plan.is_small("alphabet")
    conda:
        plan.environment
    threads: plan.threads("alphabet")
    resources:
        **plan.resources("alphabet"),
    params:
        sets=plan.values("positives", "negatives"),
        options=plan.options("alphabet", "seed"),
        folder=subpath(output.picture, parent=True),
        stamp=plan.stamp("positives", "negatives"),
    shell:
        "foldlex alphabet {params.sets:q} {params.options:q} --threads {threads}"
        " -o {params.folder:q} 2>&1 | tee {log:q}"


use rule alphabet as feature_alphabet with:
    input:
        plan.feature_sets,
    output:
        plan.alphabet_files("alphabet_{feature}"),
        picture=report(
            plan.result("alphabet_{feature}/dendrogram.svg"), category="Figures", subcategory="SVG"
        ),
    log:
        plan.log("alphabet_{feature}"),
    benchmark:
        plan.benchmark("alphabet_{feature}")
    localrule: plan.is_small("alphabet")
    threads: plan.threads("alphabet")
    resources:
        **plan.resources("alphabet"),
    params:
        sets=plan.feature_sets,
        options=plan.options("alphabet", "seed"),
        folder=subpath(output.picture, parent=True),
        stamp=plan.stamp(),
