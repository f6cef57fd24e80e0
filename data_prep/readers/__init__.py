"""Files and Python objects in, sentence pairs and word vectors out."""
