"""A sandbox writes a baseline's ignore files, and the runner holds their rules."""

from runs import agent, run_one


def test_too_many_ignore_rules_are_a_setup_error(paddock, bubblewrap):
    setup = "mkdir d; yes a | head -n 500001 | tee .gitignore >d/.gitignore"
    result = run_one(paddock, agent("true"), setup=[setup], expect=1).result
    assert result["status"] == "setup_error"
    assert "more than 1000000 rules" in result["error"]["message"]
