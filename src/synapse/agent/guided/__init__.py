"""Leads a small model to a function through short steps of one decision each."""
