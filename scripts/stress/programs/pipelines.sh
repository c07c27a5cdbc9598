#!/usr/bin/env bash
# Pipelines, substitutions, jobs and signals. Ends with status 3.
set -eu
trap 'echo "the exit trap"' EXIT

seq 200000 | sed 's/\(.\)\(.*\)/\2\1/' | sort --parallel=4 | uniq -c | gzip | gzip -d | cksum
seq 200 | xargs -P 8 -n 5 echo | sort -n | cksum
comm -12 <(seq -w 1 3 999) <(seq -w 1 5 999) | tr '\n' ' ' | cksum

declare -A words
for number in $(seq 100); do
    words[$number]=$(printf 'word %s\n' "$number" | sed 's/o/0/')
done
echo "${#words[@]} ${words[42]}"

yes | head -n 1
echo "a closed pipe: ${PIPESTATUS[*]}"

coproc cat
echo "through a coprocess" >&"${COPROC[1]}"
read -r line <&"${COPROC[0]}"
echo "$line"
input=${COPROC[1]}
exec {input}>&-
wait

trap 'echo "a signal"' USR1
kill -USR1 $$
(exit 7) &
wait $! || echo "a job: $?"
timeout 0.1 sleep 100 || echo "a timeout: $?"
./absent || echo "no such program: $?"

# A child inherits the same descriptors and signal settings. Signal 33 is glibc's own, and dripline
# handles it.
ls /proc/self/fd
grep -E '^Sig(Blk|Ign)' /proc/self/status | sed 's/^SigIgn:\t00000001/SigIgn:\t00000000/'

printf 'no newline' >&2
exit 3
