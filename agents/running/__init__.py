"""This package runs agents on an env, in worker processes, and stores the runs."""
