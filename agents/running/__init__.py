"""Running agents on an env, in worker processes, and storing the runs."""
