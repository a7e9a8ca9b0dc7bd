"""Starting several processes with PyTorch's torchrun, here or on all the machines of a Slurm job."""

import os
import subprocess
import sys
import threading
from collections.abc import Callable
from tempfile import TemporaryFile
from typing import NamedTuple

from exposure_bias.base.errors import UserError
from exposure_bias.base.signals import deferred_signals
from exposure_bias.store.code.digests import PACKAGE


class Ended(NamedTuple):
    status: int
    signal: int | None  # that asked this process to stop
    errors: str  # what was printed to stderr


def run(module: str, arguments: list[str], processes: int, show: Callable[[str], None]) -> Ended:
    """Each line that they print is shown. SIGTERM and SIGINT are passed on, so that they can save first.

    If one fails, torchrun stops the others. Each must call `end_with_the_caller`.
    """
    command, environment = _command(processes)
    with (
        TemporaryFile("w+", errors="replace") as errors,
        subprocess.Popen(
            [*command, "--no-python", sys.executable, "-P", "-u", "-m", module, *arguments],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=errors,
            env=environment,
            errors="replace",
            start_new_session=True,
        ) as launcher,
        deferred_signals(launcher.terminate) as received,
    ):
        for line in launcher.stdout or ():
            show(line.rstrip("\n"))
        status = launcher.wait()
        errors.seek(0)
        return Ended(status, next(iter(received), None), errors.read())


def end_with_the_caller() -> None:
    """The caller of `run` holds our standard input open. If it is killed, nothing may go on writing in its name."""

    def wait() -> None:
        os.read(0, 1)
        os._exit(1)

    threading.Thread(target=wait, daemon=True).start()


def _command(processes: int) -> tuple[list[str], dict[str, str]]:
    torchrun, machines = [sys.executable, "-P", "-m", "torch.distributed.run"], int(os.environ.get("SLURM_NNODES", 1))
    environment = {"PYTHONPATH": str(PACKAGE.parent), **os.environ}
    if machines == 1:
        loopback = dict.fromkeys(("GLOO_SOCKET_IFNAME", "NCCL_SOCKET_IFNAME"), "lo") if sys.platform == "linux" else {}
        return [
            *torchrun,
            "--standalone",
            "--local-addr=127.0.0.1",
            f"--nproc-per-node={processes}",
        ], loopback | environment
    if processes % machines:
        raise UserError(
            f"{processes} processes cannot be spread evenly over the {machines} machines of this Slurm job."
        )
    job = int(os.environ["SLURM_JOB_ID"])
    meeting = [
        f"--rdzv-endpoint={os.uname().nodename}:{20_000 + job % 10_000}",
        f"--rdzv-id={job}",
        "--rdzv-backend=c10d",
    ]
    srun = ["srun", f"--ntasks={machines}", "--ntasks-per-node=1", "--kill-on-bad-exit", "--unbuffered"]
    return [
        *srun,
        *torchrun,
        f"--nnodes={machines}",
        f"--nproc-per-node={processes // machines}",
        *meeting,
    ], environment
