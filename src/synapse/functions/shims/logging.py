"""A `logging` that discards its messages, as the sandbox does printed text."""

DEBUG = 10
INFO = 20
WARNING = 30
ERROR = 40


def debug(*given, **options):
    return None


info = warning = error = exception = basicConfig = debug
