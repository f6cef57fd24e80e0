"""DMP, DMAN and their ensemble, with the objective and the optimisers. They read no files."""
