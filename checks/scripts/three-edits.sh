#!/usr/bin/env bash
# Edits real handlers in a copy of the checkout, and expects the answers that
# docs/changing-the-protocol.md describes.
set -euo pipefail
cd "$(dirname "$0")/../.."
copy=$PWD/target/three-edits
mkdir -p "$copy/target"
git ls-files -z | xargs -0 cp --parents --preserve=timestamps --target-directory="$copy"
# The dependencies need not be built again.
[ -d "$copy/target/debug" ] || cp -a target/debug "$copy/target/" || true
cd "$copy"

# try FILE SED-SCRIPT STATUS WORDS
try() {
    local file=model/protocol/src/$1 original status=0
    original=$(cat "$file")
    sed -i "$2" "$file"
    [ "$original" != "$(cat "$file")" ] || { echo "the edit no longer applies to $file"; exit 1; }
    CARGO_TARGET_DIR=target cargo run --quiet --bin check >answer.txt || status=$?
    printf '%s\n' "$original" >"$file"
    tail -n 12 answer.txt
    [ "$status" = "$3" ] && grep -q "$4" answer.txt || { echo "expected $3 and: $4"; exit 1; }
    echo
}

try owner.rs 's/version != self.version/self.version != version/' \
    0 '^unchanged'
try master/operator.rs 's/let constrains = .*/let constrains = true;/' \
    1 '^still safe'
try agent/tasks.rs 's/self.advance(id, TaskState::Killed/self.advance(id, TaskState::Failed/' \
    1 '^Clients can newly see `framework hears TASK_FAILED because kill-requested`'
try master/offers.rs '/out.recover(id.agent, allocation);/s/out.*/drop(allocation);/' \
    1 '^broken'
try master/launch.rs 's/validate_task(&task.resources)?;/&Err::<(), _>("refused")?;/' \
    1 'no longer reaches task-runs'
