# foldlex: `snakemake --cores N [--config structures=DIR]`. See docs/workflow.md.

import sys
from pathlib import Path

ROOT = Path(workflow.basedir)
if Path(ROOT, "scripts").is_dir():
    sys.path.insert(0, str(Path(ROOT, "scripts")))  # A clone runs its own code, installed or not.

from foldlex.workflow.digests import source_digest
from foldlex.workflow.commands import flags, literal, use_this_python
from foldlex.workflow.plan import Plan, stop_on_error
from foldlex.workflow.scorings import scored, scorings

with stop_on_error():
    use_this_python(workflow.deployment_settings)
    plan = Plan(config, ROOT, workflow.is_main_process)
ENVIRONMENT = str(Path(ROOT, "envs", "foldlex.yaml"))
needs = plan.resources


wildcard_constraints:
    part=r"\d+",


# Each file defines its rules only if it has input, and adds its results to plan.targets.
include: "rules/structures.smk"
include: "rules/codebook.smk"
include: "rules/profiles.smk"
include: "rules/similarity.smk"
include: "rules/map.smk"
include: "rules/index.smk"
include: "rules/search.smk"
include: "rules/cluster.smk"
include: "rules/alphabet.smk"
include: "rules/sweep.smk"
include: "rules/topology.smk"
include: "rules/skipped.smk"
include: "rules/report.smk"


with stop_on_error():
    SIGNS = plan.prepare(workflow)


rule all:
    default_target: True
    input:
        plan.targets,
    output:
        [touch(sign) for sign in SIGNS],


onstart:
    with stop_on_error():
        plan.run.start(workflow)


onsuccess:
    with stop_on_error():
        plan.run.finish()


onerror:
    with stop_on_error():
        plan.run.fail(workflow)
