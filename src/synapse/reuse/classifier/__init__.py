"""The learned binder: a classifier, a slot tagger and the error budget. No module here does I/O."""
