"""Predicting, scoring, explaining and exporting with a trained model."""
