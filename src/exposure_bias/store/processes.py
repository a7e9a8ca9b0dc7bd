"""One job in several processes. As a script, this is one of them."""

import logging
import os
import sys
import traceback
from dataclasses import asdict
from pathlib import Path

from exposure_bias.base.errors import UserError
from exposure_bias.base.files import read_json, write_json, write_text
from exposure_bias.store import failures, torchrun
from exposure_bias.store.plan import Hardware, Job, Work

# In the job's unfinished folder, for as long as the processes run.
ORDER, REPORT, CAUSE = "order.json", "report.json", "cause.txt"

log = logging.getLogger(__name__)


def run(job: Job, work: Work) -> None:
    """`work` gets the facts of the first process."""
    write_json(work.folder / ORDER, {"format": 1, "job": asdict(job), "hardware": work.hardware.model_dump()})
    log.info("starting %d processes", work.hardware.processes)
    ended = torchrun.run(__name__, [str(work.folder)], work.hardware.processes, lambda line: log.info("%s", line))
    if ended.signal:
        raise SystemExit(128 + ended.signal)
    if ended.status:
        if (cause := work.folder / CAUSE).exists():
            raise UserError(cause.read_text("utf-8"))
        log.info("%s", ended.errors)
        raise UserError("One of its processes failed or was killed, as its log shows. The same command resumes it.")
    report = read_json(work.folder / REPORT)
    work.facts.update(report["facts"], processes=work.hardware.processes)
    work.at_least.update(report["at_least"])
    for name in (ORDER, REPORT):
        (work.folder / name).unlink()


def _main(folder: Path) -> None:
    from exposure_bias.store import runner  # which imports this module

    torchrun.end_with_the_caller()
    order, is_first = read_json(folder / ORDER), os.environ["RANK"] == "0"
    logging.basicConfig(format="%(message)s", stream=sys.stdout, level=logging.WARNING if is_first else logging.ERROR)
    logging.getLogger("exposure_bias").setLevel(logging.INFO if is_first else logging.ERROR)
    logging.captureWarnings(True)
    job = Job(**order["job"])
    work = runner.work_for(job, Hardware(**order["hardware"]))
    try:
        runner.load_code(job)
        runner.call_guarded(job, work)
    except Exception as error:
        if cause := failures.explain(job, error):
            write_text(folder / CAUSE, cause)
        traceback.print_exception(error)
        os._exit(1)  # at once, since a collective may be waiting
    if is_first:
        write_json(
            folder / REPORT, {"format": 1, "facts": runner.of_this_process() | work.facts, "at_least": work.at_least}
        )


if __name__ == "__main__":
    _main(Path(sys.argv[1]))
