"""Bring a project up to date, or only say what is not."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from tolka.errors import naming
from tolka.pipeline.passage import Passage
from tolka.pipeline.request import Translation
from tolka.sync.lock import Lock
from tolka.sync.project import Job, Project
from tolka_models.files import atomic_file

BATCH, BATCH_BYTES = 2000, 100_000_000  # Of the passages and files that are translated, and then written, together.

Translate = Callable[[Sequence[tuple[Path, Passage]], str], Iterable[Translation]]


@dataclass(frozen=True)
class Finding:
    """`kind` is missing, outdated, stale, left over, written, removed or skipped."""

    path: Path
    kind: str
    detail: str = ""


def check(project: Project) -> Iterator[Finding]:
    """It writes nothing."""
    for language in project.targets:
        for job in project.jobs(language, accept=False):
            yield from _notes(job)
            if job.current is None:
                yield Finding(job.path, "missing")
            elif job.plan.passages:
                places = dict.fromkeys(passage.place for passage in job.plan.passages)
                yield from (Finding(job.path, "missing", place) for place in places)
            elif job.plan.finish([])[0] != job.current:
                yield Finding(job.path, "outdated")
        for path, is_ours in project.orphans(language):
            yield from [Finding(path, "outdated" if is_ours else "left over")] * path.exists()


def sync(project: Project, translate: Translate, accept: bool) -> Iterator[Finding]:
    for language in project.targets:
        for jobs in _batches(project.jobs(language, accept)):
            asked = [(job.path, passage) for job in jobs for passage in job.plan.passages]
            yield from _write(jobs, iter(translate(asked, language) if asked else ()), project.lock)
        for path, is_ours in list(project.orphans(language)):
            yield from [Finding(path, "removed" if is_ours else "left over")] * path.exists()
            if is_ours:
                path.unlink(missing_ok=True)
                project.lock.note(path, None)
    project.lock.save()


def _batches(jobs: Iterable[Job]) -> Iterator[list[Job]]:
    batch, passages, size = list[Job](), 0, 0
    for job in jobs:
        batch.append(job)
        passages, size = passages + len(job.plan.passages), size + job.source.stat().st_size
        if passages >= BATCH or size >= BATCH_BYTES:
            yield batch
            batch, passages, size = [], 0, 0
    yield batch


def _write(jobs: Sequence[Job], translations: Iterator[Translation], lock: Lock) -> Iterator[Finding]:
    results = {}
    for job in jobs:
        own = list(islice(translations, len(job.plan.passages)))
        with naming(job.path):
            results[job.path] = job.plan.finish(own)
    if changed := {job.path: results[job.path] for job in jobs if results[job.path][0] != job.current}:
        lock.announce(changed)
    for job in jobs:
        yield from _notes(job)
        data, records = results[job.path]
        if job.path in changed:
            if (job.path.read_bytes() if job.path.exists() else None) != job.current:
                yield Finding(job.path, "skipped", "it was edited meanwhile; run this again")
                continue
            job.path.parent.mkdir(parents=True, exist_ok=True)
            with atomic_file(job.path) as file:
                file.write(data)
            yield Finding(job.path, "written", f"{len(job.plan.passages)} translated")
        lock.note(job.path, records)


def _notes(job: Job) -> Iterator[Finding]:
    yield from (Finding(job.path, "stale", place) for place in job.plan.stale)
    yield from (Finding(job.path, "left over", place) for place in job.plan.left_over)
