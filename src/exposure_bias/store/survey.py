"""Which jobs of a plan are finished, judged by checksums alone. It changes no file."""

from pathlib import Path

from exposure_bias.store import manifests, publishing, spares
from exposure_bias.store.plan import Job, Plan


class Survey:
    """Every answer is remembered, so make a new survey once jobs have run."""

    def __init__(self, plan: Plan):
        self.plan = plan
        self._places: dict[str, Path | None] = {}
        self._stale: dict[str, bool] = {}

    def place(self, job: Job) -> Path | None:
        """Where a job's files are whole: in its folder, or else in its spare copy."""
        if job.folder not in self._places:
            folder, spare = Path(job.folder), spares.of(job.folder)
            places = (spare, folder) if spares.is_replaced(folder) else (folder, spare)
            self._places[job.folder] = next(filter(manifests.is_whole, places), None)
        return self._places[job.folder]

    def is_present(self, job: Job) -> bool:
        return self.place(job) == Path(job.folder)

    def is_stale(self, job: Job) -> bool:
        """Whether a job has no whole copy, or one whose inputs differ or may come to differ.

        Plain data may be absent, so that deleting `data/` retrains nothing.
        """
        if job.folder not in self._stale:
            self._stale[job.folder] = self._is_stale(job)
        return self._stale[job.folder]

    def _is_stale(self, job: Job) -> bool:
        if (place := self.place(job)) is None:
            return True
        places = {}
        for role, folder in job.inputs.items():
            other = self.plan.jobs[folder]
            found = self.place(other)
            if found is None and other.plain_data:
                continue
            if found is None or self.is_stale(other):
                return True
            places[role] = found
        return manifests.inputs_changed(job, manifests.read(place), places)

    def must_run(self, job: Job) -> bool:
        if self.is_stale(job) or not self.is_present(job):
            return True
        return job.is_report and not publishing.is_published(Path(job.folder))

    def refuse_if_damaged(self, job: Job) -> None:
        """Retraining would overwrite the evidence, and DVC may well hold a good copy."""
        if job.is_run and self.place(job) is None and manifests.exists(job.folder):
            manifests.verify(Path(job.folder), missing_ok=True)
