# With no `image`, a task runs in a local sandbox. This agent solves it.
repo: ./repo
prompt: |
  slugify.sh turns "Hello, World!" into "hello--world-". Make each run of punctuation one dash,
  with none at either end, and note the fix in CHANGES.
agent: {script: agent.sh}
test: sh test.sh
solution: {run: sh /tmp/solve.sh, files: [{from: agent.sh, to: /tmp/solve.sh}]}
