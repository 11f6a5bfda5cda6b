"""Fitting models on folds, and scoring what they predict."""
