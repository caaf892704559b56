"""What users call: estimators, readers and the command line."""
