"""Running a study: `config` reads it, `plan` keys its cells, `schedule` finds the missing work, and `job` does it."""
