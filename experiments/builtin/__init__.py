"""How the built-in model is made. docs/builtin.md describes it."""
