#!/bin/bash
# Passes if a command both exits with STATUS and prints a match of PATTERN. CTest's own
# PASS_REGULAR_EXPRESSION ignores the status, and so lets a sanitizer's report pass.
# Usage: expect.sh STATUS PATTERN COMMAND...
# PATTERN is an extended regular expression for all of both outputs; a dot matches a newline too.
set -u

# The sanitizers' default status of 1 is also that of a program that is expected to fail.
for options in ASAN_OPTIONS UBSAN_OPTIONS; do
  export "$options=${!options:-}:exitcode=66"
done

output=$("${@:3}" 2>&1)
status=$?
echo "$output"
if ((status != $1)); then
  echo "expected exit status $1, but got $status"
  exit 1
fi
if ! [[ $output =~ $2 ]]; then
  echo "expected output that matches: $2"
  exit 1
fi
