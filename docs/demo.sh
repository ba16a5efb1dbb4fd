#!/usr/bin/env bash
# Usage: docs/demo.sh PATH-TO-STEADQ
# Checksums a few hundred real files through a queue, kills the worker part-way, and shows that
# nothing was lost.
set -euo pipefail

shown=${1:?usage: docs/demo.sh PATH-TO-STEADQ}
steadq=$(realpath "$shown")
sources=$(go env GOROOT)/src/net
dir=$(mktemp -d)
worker=

cleanup() {
	[[ -z $worker ]] || kill -KILL "$worker" 2>/dev/null || true
	rm -rf "$dir"
}
trap cleanup EXIT
step() { printf '\n== %s\n' "$*"; }
cd "$dir"

# The temporary folder may be tmpfs or overlayfs, which a queue uses only when it is told to.
step "Make a queue"
"$steadq" init jobs --allow-unsupported-fs

step "Put a job for each Go file in $sources"
find -H "$sources" -type f -name '*.go' -print0 >files
total=$("$steadq" put jobs -0 files | grep -c '^job_id')
echo "$total jobs committed"

# Each job appends its file's checksum to sums. The short lease brings back the jobs of a killed
# worker quickly.
work=("$steadq" work jobs --concurrency 4 --lease-seconds 2 --until-empty --quiet --arg -- sha256sum --)

step "Start a worker, and kill it with SIGKILL a third of the way through"
: >sums
"${work[@]}" >>sums &
worker=$!
while (($(wc -l <sums) < total / 3)); do
	kill -0 "$worker"
	sleep 0.01
done
kill -KILL "$worker" || echo "The worker was too quick to be killed."
wait "$worker" 2>/dev/null || true
worker=
"$steadq" stats jobs

step "Start another worker, which also takes over the dead one's jobs"
"${work[@]}" >>sums
"$steadq" stats jobs

step "Compare with sha256sum"
xargs -0 sha256sum -- <files | sort >expected
sort -u sums | diff expected -
echo "All $total checksums match. Jobs that ran twice because of the kill: $(($(wc -l <sums) - total))."

cd "$OLDPWD"
flag=
"$steadq" doctor . >/dev/null 2>&1 || flag=" --allow-unsupported-fs"
step "Try it yourself"
cat <<END
$shown init jobs$flag
$shown put jobs --data hello
$shown work jobs --until-empty -- cat
END
