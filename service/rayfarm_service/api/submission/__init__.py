"""Validation and storage of new jobs and batches."""
