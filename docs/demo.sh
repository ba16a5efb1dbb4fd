#!/usr/bin/env bash
# Usage: docs/demo.sh PATH-TO-STEADQ
# Checksums a few hundred real files with "steadq run", kills it part-way, and shows that the same line finishes.
set -euo pipefail

shown=${1:?usage: docs/demo.sh PATH-TO-STEADQ}
steadq=$(realpath "$shown")
sources=$(go env GOROOT)/src/net
dir=$(mktemp -d)
pid=

cleanup() {
	[[ -z $pid ]] || kill -KILL "$pid" 2>/dev/null || true
	rm -rf "$dir"
}
trap cleanup EXIT
step() { printf '\n== %s\n' "$*"; }
cd "$dir"

find -H "$sources" -type f -name '*.go' >files
total=$(wc -l <files)
line=(run .sums --from files -j 4 -- sha256sum --)

step "Checksum the $total Go files in $sources, and kill that with SIGKILL a third of the way through"
echo "steadq ${line[*]} >>sums"
: >sums
"$steadq" "${line[@]}" >>sums &
pid=$!
while (($(wc -l <sums) < total / 3)); do
	kill -0 "$pid"
	sleep 0.01
done
{
	kill -KILL "$pid" || echo "It was too quick to be killed."
	wait "$pid" || true
} 2>/dev/null
pid=
echo "$(wc -l <sums) checksums so far. The folder is a queue:"
"$steadq" stats .sums | grep -E '^(ready|leased|receipts):'

step "Repeat the line"
"$steadq" "${line[@]}" >>sums

step "Compare with sha256sum"
xargs -d '\n' sha256sum -- <files | sort >expected
sort -u sums | diff expected -
echo "All $total checksums match. Printed twice because of the kill: $(($(wc -l <sums) - total))."

step "Try it yourself, and press Ctrl-C half way"
echo "seq 20 | $shown run /tmp/naps -j 4 -k -- sh -c 'sleep 1; echo \"\$0 is done\"'"
