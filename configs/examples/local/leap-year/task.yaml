# This agent mends the reported case and breaks another, so it scores 0.
repo: ./repo
prompt: february.sh says that February 1900 had 29 days. It had 28. Fix it.
agent: {script: agent.sh}
test: sh test.sh
solution:
  run: sed -i 's/year % 4 == 0/& \&\& (year % 100 != 0 || year % 400 == 0)/' february.sh
