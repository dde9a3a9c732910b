import pytest

from packager.errors import UsageError
from packager.settings.plan import Selection, plan_jobs
from packager.settings.project import load_project
from support.cli import write_files


def jobs_for(root, files, *variants, overrides=(), **selection):
    """`files` may be the content of packager.toml alone."""
    root.mkdir(parents=True, exist_ok=True)
    write_files(root, files if isinstance(files, dict) else {"packager.toml": files})
    return plan_jobs(load_project(root, overrides), Selection(variants, **selection))


def job_for(root, files, *variants, **options):
    (job,) = jobs_for(root, files, *variants, **options)
    return job


def refusal(root, files, *variants, **options):
    with pytest.raises(UsageError) as raised:
        jobs_for(root, files, *variants, **options)
    return str(raised.value)
