import os
import subprocess

_SETTINGS = ("user.name=test", "user.email=test@example.invalid", "protocol.file.allow=always")


def git(folder, *arguments):
    """Run git with none of this machine's own settings, and return what it printed."""
    options = [part for setting in _SETTINGS for part in ("-c", setting)]
    env = {"PATH": os.environ["PATH"], "GIT_CONFIG_NOSYSTEM": "1"}
    done = subprocess.run(
        ["git", *options, *arguments], cwd=folder, env=env, capture_output=True, errors="replace"
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def commit_all(folder, tag=None):
    """Start a repository if there is none, commit everything, and return the commit."""
    git(folder, "init")
    git(folder, "add", "--all")
    git(folder, "commit", "--message", "Change")
    if tag:
        git(folder, "tag", tag)
    return git(folder, "rev-parse", "HEAD")
