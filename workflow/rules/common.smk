# What the rules share.
#
# A job's folder ends in a digest of its settings, its code and its inputs, and its job.json holds the checksums of
# all that it read and wrote. Those decide what is out of date. File times mean nothing, so an input that is
# up to date is ancient.

import logging
import sys
from pathlib import Path

import snakemake.jobs
from snakemake.settings.types import DeploymentMethod

# The src/ beside this workflow, if there is one, comes before any installed copy.
sys.path.insert(0, str(Path(str(workflow.current_basedir)).resolve().parents[1] / "src"))

from exposure_bias.errors import UserError
from exposure_bias.code.digests import PACKAGE
from exposure_bias.project.upgrade import refuse_old_files
from exposure_bias.study.pipeline import Pipeline


def plainly(function):
    """Show a user's fault as one message, without a traceback."""

    def call(*arguments):
        try:
            return function(*arguments)
        except UserError as error:
            sys.exit(f"exposure-bias: {error}")

    return call


@plainly
def open_pipeline():
    if config:
        raise UserError(
            "--config and --configfile are not used here. Edit params.yaml, or run `dvc exp run -S NAME=VALUE`."
        )
    if {"{", "}"} & set(f"{Path.cwd()}{workflow.current_basedir}{sys.executable}"):
        raise UserError("Snakemake cannot work under a path that holds { or }. Rename that folder.")
    refuse_old_files()
    return Pipeline(workflow.is_main_process)


pipeline = open_pipeline()

OWN_ENVIRONMENT = Path("workflow", "envs", "jobs.yaml")
ENVIRONMENT = str(OWN_ENVIRONMENT.resolve()) if OWN_ENVIRONMENT.exists() else "../envs/jobs.yaml"
THREADS = pipeline.plan.hardware.threads
REPORTS_FIRST = 1_000_000  # a priority above that of any other job
EXPOSURE_BIAS_JOB = pipeline.command(conda=DeploymentMethod.CONDA in workflow.deployment_settings.deployment_method)
RUN = f"{EXPOSURE_BIAS_JOB} --log {{log}} {{wildcards.digest}}"
WRITE = f"{EXPOSURE_BIAS_JOB} --log {{log}} {{params.name}}"


wildcard_constraints:
    digest="[0-9a-f]{12}",
    run="[^/]+",


def needs(**outputs):
    """A rule's inputs. For each role, give the outputs of the rule that fills it. The settings decide which job of
    that rule it is."""

    @plainly
    def inputs(wildcards):
        job = pipeline.job(wildcards.digest)
        if pipeline.must_run(job):
            workflow.dag.forcefiles.update(map(str, Path(job.folder).glob("*")))
        return input_files(job, outputs)

    return unpack(inputs)


def report_needs(name, **outputs):
    """The same for a report. Its files in results/ have fixed names, so it is known by the name of its rule."""

    @plainly
    def inputs(wildcards):
        job = pipeline.report(name)
        if pipeline.must_run(job):
            workflow.dag.forcerules.add(workflow.get_rule(name))
        for notice in pipeline.notices(job):
            logger.warning(notice)
        return input_files(job, outputs)

    return unpack(inputs)


@plainly
def further_reports(wildcards):
    return [file for name in pipeline.further_reports() for file in getattr(rules, name).output]


def input_files(job, outputs):
    asked = workflow.dag_settings
    files = {}
    for role, file, stays in pipeline.input_files(job, outputs, forced=bool(asked.forceall or asked.forcerun)):
        files.setdefault(role, []).append(ancient(file) if stays else file)
    return files


def priority(wildcards):
    return pipeline.priority(pipeline.job(wildcards.digest))


def title(wildcards):
    return pipeline.job(wildcards.digest).title


@plainly
def start_workflow():
    if workflow.touch:
        raise UserError(
            "--touch changed nothing, because file times decide nothing here. To accept runs that other code made, "
            "run `exposure-bias keep`."
        )
    logging.getLogger("exposure_bias").addHandler(logging.StreamHandler())
    logging.getLogger("exposure_bias").setLevel(logging.INFO)
    digests = (job.wildcards.get("digest") for job in workflow.dag.needrun_jobs())
    pipeline.start(workflow.local_exec, [pipeline.job(digest) for digest in digests if digest])
    stop_polling()


def stop_polling():
    """To enforce its default limit of 100 job starts a second, Snakemake polls once a second for every job that has
    finished, a quarter of a core after 90 jobs. It has no flag for no limit. Any other limit is the user's, and stays.
    """
    limiter = getattr(workflow.scheduler, "job_rate_limiter", None)
    if limiter and (limiter.max_jobs, limiter.timespan) == (100, 1):
        workflow.scheduler.job_rate_limiter = None


def allow_read_only_outputs():
    """Snakemake takes a read-only file for a protected one, and DVC's links to its cache are read-only. Our jobs
    replace their files and never write into them."""
    check = snakemake.jobs.Job.check_protected_output

    async def check_other_rules(job):
        if job.rule.shellcmd not in (RUN, WRITE):
            await check(job)

    snakemake.jobs.Job.check_protected_output = check_other_rules


def share_resources():
    """What a profile sets for `train` holds for every rule that trains, and `measure` stands for every measure."""
    measures = [path.stem for path in (PACKAGE / "measures").glob("*.py") if path.stem != "reference"]  # it has no model
    settings = workflow.resource_settings
    for option in ("overwrite_resources", "overwrite_threads"):
        given = dict(getattr(settings, option))
        for group, names in {"train": ["pretrain", "train_system"], "measure": measures}.items():
            if group in given:
                given = dict.fromkeys(names, given[group]) | given
        setattr(settings, option, given)


allow_read_only_outputs()
share_resources()
