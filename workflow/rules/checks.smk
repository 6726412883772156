rule check_consistency:
    """Tabulate how the posterior closes in on the truth as n grows."""
    input:
        wiring.inputs("check_consistency"),
    output:
        "{work}/check_consistency/{name}.done",
    threads: wiring.threads("check_consistency")
    resources:
        mem_mb=wiring.need("check_consistency", "mem_mb"),
        runtime=wiring.need("check_consistency", "minutes"),
    shell:
        wiring.command


rule check_clt:
    """Tabulate how the functionals approach their Gaussian limits as T grows."""
    input:
        wiring.inputs("check_clt"),
    output:
        "{work}/check_clt/{name}.done",
    threads: wiring.threads("check_clt")
    resources:
        mem_mb=wiring.need("check_clt", "mem_mb"),
        runtime=wiring.need("check_clt", "minutes"),
    shell:
        wiring.command


rule check_other:
    """Tabulate the experiments of every other type."""
    input:
        wiring.inputs("check_other"),
    output:
        "{work}/check_other/{name}.done",
    threads: wiring.threads("check_other")
    resources:
        mem_mb=wiring.need("check_other", "mem_mb"),
        runtime=wiring.need("check_other", "minutes"),
    shell:
        wiring.command
