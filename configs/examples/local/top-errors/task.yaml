# `setup` runs once and is cached. What it writes is part of the baseline, so it is in no diff.
repo: ./repo
setup:
  - printf '%s\n' timeout refused timeout reset refused timeout > errors.log
prompt: top.sh should print the most frequent lines of errors.log, but it counts only neighbours.
agent:
  run: |
    cat > top.sh <<'END'
    #!/bin/sh
    # Prints the N most frequent errors on one line.
    sort errors.log | uniq -c | sort -rn | head -n "$1" | cut -c9- | paste -sd,
    END
timeout: 1m
test: sh test.sh
solution:
  run: sed -i 's/^uniq -c errors.log/sort errors.log | uniq -c/' top.sh
