# What the rules share.
#
# A job's folder ends in a digest of its settings, its code and its inputs, and its job.json holds the checksums of
# all that it read and wrote. Those decide what is out of date, and file times mean nothing. So an input that is up
# to date is ancient, and a job that is out of date gets a stamp file as a further input, which is always newer.

import logging
import sys
from pathlib import Path

from snakemake.settings.types import DeploymentMethod

# The src/ beside this workflow, if there is one, comes before any installed copy.
sys.path.insert(0, str(Path(workflow.snakefile).resolve().parents[2] / "src"))

from exposure_bias.base.errors import UserError
from exposure_bias.project.pipeline import Pipeline
from exposure_bias.project.upgrade import refuse_old_files
from exposure_bias.stages.questions import QUESTIONS, rule_files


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
    if {"{", "}"} & set(f"{Path.cwd()}{workflow.snakefile}{sys.executable}"):
        raise UserError("Snakemake cannot work under a path that holds { or }. Rename that folder.")
    refuse_old_files()
    return Pipeline(workflow.is_main_process)


pipeline = open_pipeline()

OWN_ENVIRONMENT = Path("workflow", "envs", "jobs.yaml")
OUR_ENVIRONMENT = Path(workflow.snakefile).parents[1] / "envs" / "jobs.yaml"
ENVIRONMENT = str((OWN_ENVIRONMENT if OWN_ENVIRONMENT.exists() else OUR_ENVIRONMENT).resolve())
COMMAND = pipeline.command(conda=DeploymentMethod.CONDA in workflow.deployment_settings.deployment_method)
RUN = f"{COMMAND} --log {{log}} {{wildcards.digest}}"
WRITE = f"{COMMAND} --log {{log}} $(basename {{log}} .log)"


wildcard_constraints:
    digest="[0-9a-f]{12}",
    run="[^/]+",


def needs(report=None, **outputs):
    """A rule's inputs. For each role, give the outputs of the rule that fills it. The settings decide which job of
    that rule it is. A report gives its name, since its files in results/ have no digest in theirs."""

    outputs["base"] = ["config.json"]  # of the pretrained model behind any LoRA run among them

    @plainly
    def inputs(wildcards):
        job = pipeline.report(report) if report else pipeline.job(wildcards.digest)
        for notice in pipeline.notices(job):
            logger.warning(notice)
        forced = bool(workflow.dag_settings.forceall or workflow.dag_settings.forcerun)
        files = {}
        for role, file, stays in pipeline.input_files(job, outputs, forced):
            files.setdefault(role, []).append(ancient(file) if stays else file)
        return files

    return unpack(inputs)


@plainly
def everything(wildcards):
    return [file for name in pipeline.reports_of_all() for file in getattr(rules, name).output]


def priority(wildcards):
    return pipeline.priority(pipeline.job(wildcards.digest))


def cores(wildcards):
    return pipeline.threads(pipeline.job(wildcards.digest))


def growing(megabytes):
    """A job that is tried again gets more memory each time."""
    return lambda wildcards, attempt: megabytes * attempt


def memory_for_a_model(wildcards, attempt):
    return pipeline.megabytes(pipeline.job(wildcards.digest)) * attempt


def title(wildcards):
    job = pipeline.job(wildcards.digest)
    return "" if job.plain_data else f": {job.title}"


@plainly
def start_workflow():
    if workflow.touch:
        raise UserError(
            "--touch changed nothing, because file times decide nothing here. To accept runs that other code made, "
            "run `exposure-bias keep`."
        )
    logging.getLogger("exposure_bias").addHandler(logging.StreamHandler())
    logging.getLogger("exposure_bias").setLevel(logging.INFO)
    pipeline.start(workflow.local_exec, {name: getattr(rules, name).output for name in QUESTIONS})
    # To enforce its default of 100 job starts a second, Snakemake polls once a second for every job that has finished,
    # a quarter of a core after 90 jobs. It has no flag for no limit. Any other limit is the user's, and stays.
    limiter = getattr(getattr(workflow, "scheduler", None), "job_rate_limiter", None)
    if (getattr(limiter, "max_jobs", None), getattr(limiter, "timespan", None)) == (100, 1):
        workflow.scheduler.job_rate_limiter = None
