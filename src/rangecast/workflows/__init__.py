"""The public functions and their results. The command line is a thin skin on these."""
