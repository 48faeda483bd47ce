"""Follows 500 seeded media requests through imports, failures, deletions, outages and restarts."""

import argparse

from tests.apps.media import simulation


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.media_requests", description=__doc__)
    parser.add_argument("--requests", type=int, default=500)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    simulation.main(options.requests, options.seed)


if __name__ == "__main__":
    main()
