rule draw_figures:
    """Draw experiments' figures, as PDF and PNG, with their numbers and captions."""
    input:
        wiring.inputs("draw_figures"),
    output:
        "{work}/draw_figures/{name}.done",
    threads: wiring.threads("draw_figures")
    resources:
        mem_mb=wiring.need("draw_figures", "mem_mb"),
        runtime=wiring.need("draw_figures", "minutes"),
    shell:
        wiring.command


rule aggregate:
    """Judge the claims, list the failures, and write the provenance and the report."""
    input:
        wiring.inputs("aggregate"),
    output:
        "{work}/aggregate/{name}.done",
    threads: wiring.threads("aggregate")
    resources:
        mem_mb=wiring.need("aggregate", "mem_mb"),
        runtime=wiring.need("aggregate", "minutes"),
    shell:
        wiring.command


rule count_failures:
    """End with the count of failed fits, and fail if there are any."""
    input:
        wiring.jobs,
    output:
        "{work}/count_failures/0.done",
    localrule: True
    shell:
        wiring.command
