"""From pairs to splits and batches, for the commands and for Python alike."""
