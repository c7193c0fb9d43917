#!/usr/bin/env bash
# --distributed as a user runs it. Usage: cli_test.sh MPIRUN HINGEFIT
set -euo pipefail
mpirun=$1 hingefit=$2
folder=$(mktemp -d)
trap 'rm -r "$folder"' EXIT
cd "$folder"
fail() { echo "failed: $1"; cat err; exit 1; }

"$hingefit" synth teacher --rows 20011 --output data.csv 2> err
train=("$hingefit" train --distributed --preset plain --hidden 64 --batch-size 1001 --device cpu --threads 1 --json)

"$mpirun" -n 3 "${train[@]}" data.csv --epochs 2 --output three > out 2> err
[ "$(wc -l < out)" = 1 ] && [ "$(grep -c '^data:' err)" = 1 ] && [ -s three ] || fail "one rank speaks and writes"

status=0
# Only the first rank's file exists. Debian 13's mpirun can crash if it is given a command for each rank.
cp data.csv rank0.csv
"$mpirun" -n 2 bash -c 'exec "$@" "rank${OMPI_COMM_WORLD_RANK:-$PMI_RANK}.csv"' - "${train[@]}" --output none 2> err ||
  status=$?
[ $status = 2 ] && grep -q 'error: .*rank1.csv' err && [ ! -e none ] || fail "a rank that fails ends the job"
