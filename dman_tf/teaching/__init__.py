"""Training files that a transformer has labelled, with its probabilities as votes."""
