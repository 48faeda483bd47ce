"""Matching by trained models: an intent classifier, a slot tagger and the error budget."""
