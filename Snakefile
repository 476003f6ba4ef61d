# foldlex: `snakemake --cores N [--config structures=DIR]`, or a module. See docs/workflow.md.

import sys
from pathlib import Path

if Path(str(workflow.current_basedir), "scripts").is_dir():
    # A clone runs its own code, installed or not.
    sys.path.insert(0, str(Path(str(workflow.current_basedir), "scripts")))

from foldlex.workflow.plan import Plan

plan = Plan(config, workflow)


rule:
    """Make every result that the settings ask for."""
    name:
        plan.default_rule
    input:
        plan.targets,


# Rules name their inputs by path. With rules.NAME.output, a cluster's job may run that rule too.
include: "rules/structures.smk"
include: "rules/codebook.smk"
include: "rules/profiles.smk"
include: "rules/index.smk"
include: "rules/search.smk"
include: "rules/cluster.smk"
include: "rules/complexes.smk"
include: "rules/alphabet.smk"
include: "rules/topology.smk"
include: "rules/report.smk"
include: "rules/records.smk"
include: "rules/sweep.smk"
include: "rules/train.smk"
