"""What each `dman` command does. Each checks its input before it imports TensorFlow."""
