"""`textwrap.indent`. The rest runs on the host."""


def indent(text, prefix):
    return "".join([prefix + line if line.strip() else line for line in text.splitlines(True)])
