#!/usr/bin/env bash
# Runs Synapse from this checkout, in the caller's directory. The first run sets up .venv.
set -euo pipefail
script=${BASH_SOURCE[0]}
while [ -L "$script" ]; do
  target=$(readlink "$script")
  case $target in /*) script=$target ;; *) script=$(dirname "$script")/$target ;; esac
done
root=$(CDPATH='' cd -- "$(dirname "$script")" && pwd)
"$root/scripts/setup" run
# Nothing was compiled at install, so bytecode is cached even where PYTHONDONTWRITEBYTECODE is set.
exec "$root/.venv/bin/python" -P -c '
import sys
sys.dont_write_bytecode = False
from synapse.frontends.cli import main
main()' "$@"
