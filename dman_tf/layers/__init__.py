"""The paper's parts as Keras layers. They pass tokens to one another packed: see `Packing`."""
