"""Text in, arrays out. Nothing in this package imports TensorFlow."""
