# `bnpsim run study.yaml --profile slurm`. To change it, copy this folder and pass the copy's path.
executor: slurm
jobs: 200            # queued or running at once
cores: 1024          # the most that one job may ask for; execution.job_cores sets what it does ask for
local-cores: 1
retries: 2           # each with twice the memory and run time
latency-wait: 60     # seconds for a finished job's files to show on a shared disk
keep-going: true
scheduler: greedy
slurm-init-seconds-before-status-checks: 10

# Snakemake would wait for ever on sacct where a cluster keeps no accounts.
__use_yte__: true
__definitions__:
  - from subprocess import getstatusoutput
slurm-status-command: ?"squeue" if getstatusoutput("sacct --noheader --jobs=1")[0] else "sacct"

# Your site's account and partition, if its defaults will not do:
# default-resources:
#   slurm_account: my_project
#   slurm_partition: standard
