"""Find, read, parse and summarise log files.

`search` and `summary` hold the tools. A summary goes from `reader` (bytes) through `parser` and `prefix_index`
(each line's level) and `entries` (lines joined with their stack traces) to `aggregate` (counts and percentiles).
"""
