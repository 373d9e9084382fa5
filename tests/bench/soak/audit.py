"""Holds a run that has ended to its job, to the evidence, and to what its events said."""

import json
import math
from collections import Counter
from dataclasses import dataclass

from soak.evidence import USAGE, Report
from soak.jobs import MODEL_CALLS, PRICES, Job

UNSETTLED = ("cancelled", "infra_error")  # resuming may replace these


def key_of(result: dict) -> tuple:
    return result["task"], result["agent"], result["epoch"]


def is_finished(result: dict) -> bool:
    return result["status"] != "cancelled"


def usd_of(bill: dict) -> float:
    return sum(bill[f"{side}_tokens"] * price for side, price in PRICES.items()) / 1e6


@dataclass(frozen=True)
class Audit:
    job: Job
    run: dict  # as the server shows it
    listed: list[dict]  # its trials
    files: dict[str, bytes]  # its output folder
    heard: dict[tuple, dict]  # each trial's last `result` event
    reports: dict[tuple, list[Report]]
    model_calls: int
    is_undisturbed: bool  # by a cancel, a quota or a kill

    @property
    def results(self) -> dict[tuple, dict]:
        return {key_of(trial): trial["result"] for trial in self.listed if trial["result"]}

    def check(self):
        self._check_results()
        for trial in self.listed:
            self._check_starts(key_of(trial), trial["attempts"])
            if trial["result"]:
                self._check_trial(key_of(trial), trial["result"], trial["folder"])
        self._check_progress()
        self._check_bill()

    def _check_results(self):
        """Every way to read a trial's result gives the same one."""
        results = self.results
        assert sorted(map(key_of, self.listed)) == sorted(self.job.trials), self.listed
        finished = {key for key, result in results.items() if is_finished(result)}
        if self.run["state"] != "cancelled":  # which may come with the last result
            assert (self.run["state"] == "finished") == (finished == self.job.trials), self.run

        lines = [json.loads(line) for line in self.files.get("results.jsonl", b"").splitlines()]
        assert sorted(lines, key=key_of) == sorted(results.values(), key=key_of), (lines, results)
        for trial in self.listed:
            written = json.loads(self.files.get(f"{trial['folder']}/result.json", "null"))
            heard = self.heard.get(key_of(trial))
            if trial["result"] is None and heard and heard["status"] in UNSETTLED:
                # A resume has taken it back. Its file stays until the next attempt begins.
                assert written in (heard, None), (written, heard)
            else:
                assert written == heard == trial["result"], (written, heard, trial)

    def _check_starts(self, key: tuple, attempts: int):
        kinds = [report.kind for report in self.reports[key]]
        assert kinds.count("agent") <= attempts, f"{key}: {attempts} attempts, but {kinds}"
        assert attempts == 1 or not self.is_undisturbed, f"{key}: {attempts} attempts for no cause"
        if "test" in kinds and key[0] != "live":
            assert "agent" not in kinds[kinds.index("test") :], f"{key} ran again: {kinds}"

    def _check_trial(self, key: tuple, result: dict, folder: str):
        task, agent, _ = key
        status, reports = result["status"], self.reports[key]
        if status in UNSETTLED or task == "broken":
            assert status in (*UNSETTLED, "setup_error") and result["score"] is None, result
            return
        code = None if task == "timeout" else 3 if agent == "failing" else 0
        ending = ("timeout" if task == "timeout" else "completed", code)
        assert (status, result["exit_code"]) == ending, (result, reports, self._logs(folder))

        mark = max((report.mark for report in reports if report.kind == "agent"), default=0)
        patch, answer = self.files[f"{folder}/diff.patch"].decode(), self.job.answer(key, mark)
        if status == "timeout" and not patch and not self._wrote_last(key, result):
            answer = self.job.base  # on a slow machine, its time ran out first
        assert patch == self.job.patch(answer), (answer, patch, result, reports)
        assert result["score"] == self.job.score(task, answer), (answer, result, reports)
        if status == "completed" and agent in MODEL_CALLS:
            calls, bill = MODEL_CALLS[agent], result["usage"]
            used = bill["calls"], bill["input_tokens"], bill["output_tokens"]
            assert used == (calls, calls * USAGE.input, calls * USAGE.output), result

    def _wrote_last(self, key: tuple, result: dict) -> bool:
        """Whether the last attempt is known to have written its answer."""
        marks = [report.mark for report in self.reports[key] if report.kind == "agent"]
        return len(marks) == result["attempts"] and ("wrote", marks[-1]) in self.reports[key]

    def _logs(self, folder: str) -> list[bytes]:
        return [self.files.get(f"{folder}/agent.{name}") for name in ("stdout", "stderr")]

    def _check_progress(self):
        results, progress = self.results.values(), self.run["progress"]
        statuses = Counter(result["status"] for result in results)
        assert (
            progress["planned"],
            progress["finished"],
            progress["errors"],
            sum(row["score_sum"] for row in progress["agents"]),
        ) == (
            len(self.job.trials),
            sum(map(is_finished, results)),
            statuses["setup_error"] + statuses["infra_error"],
            sum(result["score"] or 0 for result in results),
        ), (progress, results)

    def _check_bill(self):
        """A call that was cut off is estimated, and may not have reached the model."""
        bill = {name: value or 0 for name, value in self.run["progress"]["usage"].items()}
        exact = bill["calls"] - bill["estimated_calls"]
        assert exact <= self.model_calls <= bill["calls"], (self.model_calls, bill)
        if bill["estimated_calls"] == 0:
            used = bill["input_tokens"], bill["output_tokens"]
            assert used == (exact * USAGE.input, exact * USAGE.output), bill
        assert math.isclose(bill["usd"], usd_of(bill), abs_tol=1e-9), bill
        if "summary.json" not in self.files:
            assert not self.results, "no summary"
            return
        summed = json.loads(self.files["summary.json"])["usage"]
        for name in ("calls", "input_tokens", "output_tokens"):
            shown = sum(result["usage"][name] or 0 for result in self.results.values())
            rest = summed["without_result"][name] or 0
            assert (summed[name] or 0) == bill[name] == shown + rest, (name, summed, bill, shown)
