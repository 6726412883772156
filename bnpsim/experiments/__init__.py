"""The experiments of a study. `contract` says what each provides."""
