#!/usr/bin/env bash
# Makes a history, then merges, packs, clones and searches it. Fixed dates fix every hash.
set -euo pipefail
export GIT_CONFIG_GLOBAL=/dev/null GIT_CONFIG_NOSYSTEM=1
for role in AUTHOR COMMITTER; do
    export "GIT_${role}_NAME=Stress" "GIT_${role}_EMAIL=stress@example.invalid"
    export "GIT_${role}_DATE=2020-01-01T00:00:00Z"
done

commit() {
    seq "$2" "$2" 20000 >>"$1"
    git add "$1"
    git commit --message "Add multiples of $2 to $1"
}

git init --quiet --initial-branch main origin
cd origin
for number in $(seq 20); do commit "file$((number % 5))" "$number"; done
git switch --create side HEAD~5
for number in $(seq 5); do commit side "$number"; done
git rebase --quiet main~2
git switch main
git merge --no-edit side
git -c pack.threads=4 gc --quiet --aggressive

git clone --quiet --no-local . ../copy
cd ../copy
git fsck --strict
git log --graph --patch | cksum
git blame file1 | cksum
git grep --threads 4 --count 777
git archive --format tar.gz HEAD | cksum
git show absent || echo "status $?"
