#!/usr/bin/env bash
# Installs a wheel of this checkout, and then its last commit from git, in a new environment. Each
# runs the quick start from an empty folder.
set -euo pipefail
top=$(cd "$(dirname "$0")/.." && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
python3 -m venv "$work/venv"
pip="$work/venv/bin/pip"
"$pip" install --quiet torch==2.13.0
"$pip" wheel --quiet --no-deps --wheel-dir "$work" "$top"

for source in "$work"/dialsweep-*.whl "git+file://$top"; do
  "$pip" install --quiet "$source"
  cd "$(mktemp -d -p "$work")"
  "$work/venv/bin/dialsweep" init | grep papers/pretraining_crosswoz
  time DIALSWEEP_CACHE=$PWD/cache WANDB_MODE=offline "$work/venv/bin/dialsweep" run 2>log || { cat log; exit 1; }
  test -s sweeps/quickstart/report.html
  "$pip" uninstall --quiet --yes dialsweep
done
echo "Both installs ran the quick start."
