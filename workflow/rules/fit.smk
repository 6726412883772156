rule fit:
    """Fit a batch of cells, with Dask running the replicates in parallel."""
    input:
        wiring.inputs("fit"),
    output:
        "{work}/fit/{name}.done",
    threads: wiring.threads("fit")
    resources:
        mem_mb=wiring.need("fit", "mem_mb"),
        runtime=wiring.need("fit", "minutes"),
    shell:
        wiring.command


if wiring.distributed:

    localrules:
        fit,
