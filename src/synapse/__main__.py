"""`python -m synapse`."""

from synapse.frontends.cli import main

if __name__ == "__main__":
    main()
