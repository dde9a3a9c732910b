"""The one way to run another program: explicit environment, a log, and no survivors."""

import os
import re
import shlex
import signal
import subprocess
import tempfile
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from packager import children, events
from packager.errors import BuildError
from packager.secrets import masked, without_logins

SYSTEM_PATH = "/usr/local/bin:/usr/bin:/bin" if os.name == "posix" else os.environ.get("PATH", "")

# Mirrors, proxies and certificates, and what the system itself needs. No credentials for uploads.
_INHERITED = re.compile(
    r"HOME|TMPDIR|SYSTEMROOT|TEMP|TMP|USERPROFILE|XDG_(CACHE|CONFIG)_HOME|NETRC"
    r"|(?i:(https?|all|no)_proxy)|SSL_CERT_(FILE|DIR)|(REQUESTS|CURL)_CA_BUNDLE|GIT_SSL_CAINFO"
    r"|PIP_(INDEX_URL|EXTRA_INDEX_URL|FIND_LINKS|NO_INDEX|CERT|CONFIG_FILE|TRUSTED_HOST)"
    r"|UV_(INDEX.*|DEFAULT_INDEX|EXTRA_INDEX_URL|FIND_LINKS|OFFLINE|NATIVE_TLS|SYSTEM_CERTS"
    r"|INSECURE_HOST|HTTP_(TIMEOUT|RETRIES)|CACHE_DIR|CONFIG_FILE)|CONDA_CHANNEL_ALIAS|RATTLER_.*"
    r"|PACKAGER_DEBIAN_MIRROR|CARGO_(HTTP_\w+|NET_\w+|REGISTRIES_\w+_(INDEX|PROTOCOL))"
)
_GRACE_SECONDS = 3

_live: set["subprocess.Popen[bytes]"] = set()


class StoppedError(BuildError):
    """The program was ended because packager itself is stopping."""


@dataclass(frozen=True)
class Finished:
    returncode: int
    output: str
    timed_out: bool = False

    @property
    def ok(self) -> bool:
        return self.returncode == 0 and not self.timed_out

    @property
    def ending(self) -> str:
        """How it ended, as a phrase: "exited with status 2", "was killed by SIGSEGV"."""
        if self.returncode >= 0:
            how = f"exited with status {self.returncode}"
        else:
            names = {known.value: known.name for known in signal.Signals}
            how = f"was killed by {names.get(-self.returncode, f'signal {-self.returncode}')}"
        return f"ran out of time and {how}" if self.timed_out else how

    def tail(self, lines: int = 15) -> list[str]:
        return [line for line in self.output.splitlines() if line.strip()][-lines:]


def clean_environment() -> dict[str, str]:
    """A cleared environment that can still reach the user's mirrors."""
    kept = {name: value for name, value in os.environ.items() if _INHERITED.fullmatch(name)}
    if os.path.expanduser("~") == "~":  # noqa: PTH111 (Path's raises)
        kept["HOME"] = "/nonexistent"  # ccache and py-rattler ask for one, and never use it.
    return kept | {"PATH": SYSTEM_PATH, "LANG": "C.UTF-8", "PYTHONUTF8": "1", "TZ": "UTC"}


def own_environment() -> dict[str, str]:
    """For Python tools that were installed with packager, wherever that was."""
    needed = ("PYTHONPATH", "PYTHONHOME", "PYTHONUSERBASE", "LD_LIBRARY_PATH")
    return clean_environment() | {name: os.environ[name] for name in needed if name in os.environ}


def processors() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def hide_secrets(text: str, secrets: Iterable[str] = ()) -> str:
    for secret in filter(None, secrets):
        text = text.replace(secret, "***")
    return without_logins(text)


def run(
    command: Sequence[str | Path],
    *,
    env: Mapping[str, str],
    cwd: Path | None = None,
    log: Path | None = None,
    timeout: float | None = None,
    secrets: Sequence[str] = (),
    on_line: Callable[[str], None] | None = None,
    raw: bool = False,
) -> Finished:
    """Run a program to its end, with stdout and stderr together. The caller judges the result.

    Each line is appended to `log` and shown in verbose mode, unless `on_line` takes it instead.
    `raw` output is data, such as file names: it is left as it is, and stderr is dropped on success.
    """
    arguments = [os.fspath(part) for part in command]
    lines: list[str] = []
    with ExitStack() as stack:
        journal = stack.enter_context(_open_log(log)) if log else None

        def report(line: str) -> None:
            if journal:
                journal.write(line := masked(line))
                events.emit(events.Message("output", line.rstrip("\n"), log))

        def take(data: bytes) -> None:
            line = (
                os.fsdecode(data) if raw else hide_secrets(data.decode(errors="replace"), secrets)
            )
            lines.append(line)
            (on_line or report)(line)

        report(hide_secrets(f"$ {shlex.join(arguments)}\n", secrets))
        # A file, unlike a pipe, cannot be held open by a daemon that the program left behind.
        spool = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="packager-"))) / "out"
        sink = stack.enter_context(spool.open("ab"))
        complaints = stack.enter_context(spool.with_name("err").open("a+b")) if raw else sink
        try:
            child = _start(arguments, env, cwd, sink, complaints)
        except OSError as error:
            take(f"cannot run {arguments[0]}: {error.strerror}\n".encode())
            return Finished(127, "".join(lines))
        with _following(spool, take):
            timed_out = _wait(child, timeout)
        if raw and child.returncode:
            take(spool.with_name("err").read_bytes())
    raise_if_stopping()
    return Finished(child.returncode, "".join(lines), timed_out)


def run_or_fail(
    fact: str,
    command: Sequence[str | Path],
    *,
    env: Mapping[str, str],
    cwd: Path | None = None,
    log: Path | None = None,
    cure: str = "",
) -> str:
    """Return a program's output, or raise `fact` with the end of that output as evidence."""
    finished = run(command, env=env, cwd=cwd, log=log)
    if not finished.ok:
        raise failure(fact, Path(command[0]).name, finished, log, cure)
    return finished.output


def failure(
    fact: str, program: str, finished: Finished, log: Path | None, cure: str = ""
) -> BuildError:
    evidence = [f"{program} {finished.ending}:", *finished.tail()]
    return BuildError(fact, evidence=[*evidence, *([f"Log: {log}"] if log else [])], cure=cure)


def start_resident(command: Sequence[str], env: Mapping[str, str]) -> "subprocess.Popen[bytes]":
    """A program to talk to through pipes, until `end_resident`."""
    return _start(
        list(command), env, Path(os.sep), subprocess.PIPE, subprocess.DEVNULL, subprocess.PIPE
    )


def end_resident(child: "subprocess.Popen[bytes]") -> None:
    child.kill()
    with suppress(BrokenPipeError), child:  # it closes the pipes, and waits
        _live.discard(child)
        children.ended(child.pid)


def add_to_log(log: Path, text: str) -> None:
    with _open_log(log) as journal:
        for line in masked(without_logins(text)).splitlines():
            journal.write(f"{line}\n")
            events.emit(events.Message("output", line, log))


@contextmanager
def thread_pool(workers: int) -> Iterator[ThreadPoolExecutor]:
    """A pool whose programs are all ended when the main thread is interrupted."""
    pool = ThreadPoolExecutor(workers)
    try:
        yield pool
        pool.shutdown()
    except Exception:
        pool.shutdown(cancel_futures=True)
        raise
    except BaseException:
        stop_programs(pool)
        raise


def stop_programs(pool: ThreadPoolExecutor) -> None:
    """End every running program, and let none start until the pool's threads have left."""
    events.stopping.set()
    try:
        pool.shutdown(wait=False, cancel_futures=True)
        for child in tuple(_live):
            _end(child)
        pool.shutdown()
    finally:
        events.stopping.clear()


def raise_if_stopping() -> None:
    if events.stopping.is_set():
        raise StoppedError("Stopped before it finished.")


def _open_log(log: Path) -> IO[str]:
    log.parent.mkdir(parents=True, exist_ok=True)
    return log.open("a", encoding="utf-8", errors="replace", buffering=1)


def _start(
    arguments: list[str],
    env: Mapping[str, str],
    cwd: Path | None,
    sink: IO[bytes] | int,
    errors: IO[bytes] | int,
    source: int = subprocess.DEVNULL,
) -> "subprocess.Popen[bytes]":
    raise_if_stopping()
    child = subprocess.Popen(
        arguments,
        env={**children.marking(), **env},
        cwd=cwd,
        stdin=source,
        stdout=sink,
        stderr=errors,
        start_new_session=True,
    )
    children.started(child.pid)
    _live.add(child)
    return child


def _wait(child: "subprocess.Popen[bytes]", timeout: float | None) -> bool:
    """Wait for the child and end whatever it left running. Return whether time ran out."""
    expired = threading.Event()

    def expire() -> None:
        expired.set()
        _end(child)

    timer = threading.Timer(timeout, expire) if timeout else None
    try:
        if timer:
            timer.start()
        raise_if_stopping()
        child.wait()
    except BaseException:
        _end(child)
        child.wait()
        raise
    finally:
        if timer:
            timer.cancel()
            timer.join()
        _live.discard(child)
        children.ended(child.pid)
    return expired.is_set()


def _end(child: "subprocess.Popen[bytes]") -> None:
    """End a child with its descendants; Ninja, for one, puts them in groups of their own."""
    import psutil

    try:
        family = psutil.Process(child.pid).children(recursive=True)
    except psutil.Error:
        family = []
    child.terminate()
    for member in family:
        with suppress(psutil.Error):
            member.terminate()
    with suppress(subprocess.TimeoutExpired):
        child.wait(_GRACE_SECONDS)
    child.kill()
    for member in family:
        with suppress(psutil.Error):
            member.kill()


@contextmanager
def _following(spool: Path, take: Callable[[bytes], None]) -> Iterator[None]:
    """Hand each whole line of a growing file to `take`, from another thread."""
    ended = threading.Event()

    def follow() -> None:
        pending = b""
        with spool.open("rb") as stream:
            last_round = False
            while not last_round:
                last_round = ended.wait(0.1)
                *whole, pending = (pending + stream.read()).split(b"\n")
                for line in whole:
                    take(line + b"\n")
        if pending:
            take(pending)

    with ThreadPoolExecutor(1) as reader:
        following = reader.submit(follow)
        try:
            yield
        finally:
            ended.set()
    following.result()
