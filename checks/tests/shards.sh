#!/usr/bin/env bash
# Splits a suite, a simulation and one search with GNU parallel, as docs/machines.md shows, and
# compares the parts with the whole. Usage: checks/tests/shards.sh [path of `check`]
set -euo pipefail

checks=$(cd "$(dirname "$0")/.." && pwd)
check=$(realpath "${1:-$checks/../target/debug/check}")
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

fail() {
    echo "shards: $1" >&2
    exit 1
}

# Runs `check` with these arguments as three shards, and prints their exit statuses in order.
# Shard I leaves its report in part-I.json.
in_shards() {
    parallel --will-cite --joblog jobs "${check@Q} ${*@Q} --threads 1 --shard {}/3 --json \
        > part-{}.json 2> part-{}.log" ::: 1 2 3 || true
    tail -n +2 jobs | sort -n | cut -f 7 | xargs
}

# One sorted line for each run in these reports.
runs() {
    python3 - "$@" <<'PYTHON' | sort
import json, sys
for path in sys.argv[1:]:
    with open(path, encoding="utf-8") as report:
        for run in json.load(report)["runs"]:
            print(run["states"], run["verdict"], run["scenario"], *run["flaws"])
PYTHON
}

states() {
    runs "$@" | awk '{ sum += $1 } END { print sum }'
}

mkdir -p suite/scenarios suite/proofs
cp "$checks"/scenarios/{mesos-4442,mesos-8850,kill-across-disconnect,two-tasks}.toml suite/scenarios
"$check" bless --suite suite > bless.log 2>&1 || fail "cannot record the small suite"

"$check" --suite suite --json > whole.json 2> whole.log || fail "the whole suite fails"
[[ $(in_shards --suite suite) == "0 0 0" ]] || fail "a shard of the suite fails"
for part in part-?.json; do
    [[ -n $(runs "$part") ]] || fail "$part is empty"
done
diff <(runs whole.json) <(runs part-?.json) || fail "the shards do not add up to the suite"

sed -i 's/"states": /&1/' suite/proofs/two-tasks.json
[[ $(in_shards --suite suite | tr -d ' 0') == 1 ]] || fail "one shard should see a changed proof"

simulation=(simulate "$checks/simulations/ten-agents.toml" --seed 7 --length 200)
"$check" "${simulation[@]}" --walks 7 --json > whole.json 2> whole.log || [[ $? == 3 ]]
[[ $(in_shards "${simulation[@]}" --walks 7) == "3 3 3" ]] || fail "a clean simulation exits with 3"
[[ $(states whole.json) == $(states part-?.json) ]] || fail "the shards take other walks"
[[ $(in_shards simulate mesos-4442 --flaw MESOS-4442 --walks 300) == *1* ]] ||
    fail "no shard finds MESOS-4442"

# The recipe for several hosts, as it stands in the docs.
mkdir bin
ln -s "$check" bin/check
printf '#!/bin/sh\nshift\nexec "$@"\n' > bin/ssh
chmod +x bin/ssh
port=$(python3 -c 'import socket; print(socket.create_server(("127.0.0.1", 0)).getsockname()[1])')
printf '# hosts\n127.0.0.1:%s\n127.0.0.2:%s\n' "$port" "$port" > hosts
cp "$checks/scenarios/mesos-8850.toml" big.toml
verdict() { grep -o 'proved over .* transitions'; }
alone=$("$check" run big.toml | verdict)
recipe=$(grep -A 1 "^grep .* hosts" "$checks/../docs/machines.md")
[[ $(PATH=$work/bin:$PATH bash -c "$recipe" 2> hosts.log | verdict) == "$alone" ]] ||
    fail "two hosts give another verdict: $(cat hosts.log)"

echo "shards: a suite, a simulation and a search add up under GNU parallel"
