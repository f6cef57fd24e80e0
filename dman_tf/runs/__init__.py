"""The run folder, and models built from one."""
