rule generate_data:
    """Simulate data sets from the true hazards."""
    input:
        wiring.inputs("generate_data"),
    output:
        "{work}/generate_data/{name}.done",
    threads: wiring.threads("generate_data")
    resources:
        mem_mb=wiring.need("generate_data", "mem_mb"),
        runtime=wiring.need("generate_data", "minutes"),
    shell:
        wiring.command
