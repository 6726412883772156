# snakemake --cores N [--config study=FILE out=DIR figure=NAME]
#
# The study is planned here, once, and frozen in a folder of its own. Jobs read only that folder.
from bnpsim.study.wiring import Wiring

wiring = Wiring(workflow, config)


rule all:
    input:
        wiring.targets,


include: "workflow/rules/data.smk"
include: "workflow/rules/fit.smk"
include: "workflow/rules/checks.smk"
include: "workflow/rules/aggregate.smk"


onstart:
    wiring.begin()
