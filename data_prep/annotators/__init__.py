"""Stanza and spaCy behind one interface."""
