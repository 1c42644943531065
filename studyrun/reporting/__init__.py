"""Shared output code: number formatting, figures, report pages and MLflow logging."""
