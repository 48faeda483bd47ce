"""Ingest files, folders, ZIPs, web pages and git repositories."""
