"""The one way that files are translated for any protocol: as jobs, a few at a time, shared fairly among clients."""

import asyncio
import io
from contextlib import ExitStack
from functools import partial
from typing import BinaryIO

from starlette.datastructures import UploadFile

from tolka.api.admission import Quota
from tolka.api.errors import ApiError, api_error
from tolka.api.file_job import FileJob, Upload
from tolka.api.job_store import Download, JobStatus, JobStore
from tolka.api.service import Call, Service
from tolka.documents.formats import check_upload
from tolka.errors import OverloadedError
from tolka.pipeline.threads import FairThreads, to_its_end

AT_ONCE = 2  # Small files, and large ones. A document is held whole, and one fills the batches.
MAX_FILES = 52
REPORT_SECONDS = 0.3
LINGER = 15  # Seconds that a stopping server waits for a result to be fetched.

_GONE = "There is no such file, or it has expired"


class FileJobs:
    def __init__(self, service: Service) -> None:
        self.store = JobStore(service.settings.downloads)
        self._service, self._stopping = service, False
        self._accepted, self._threads = Quota(MAX_FILES, "files"), FairThreads(AT_ONCE)
        self._running: dict[str, asyncio.Task[JobStatus | ApiError]] = {}

    async def start(self, call: Call, upload: Upload, sent: UploadFile) -> JobStatus:
        """The job outlasts its request, so it takes over the file that was `sent`."""
        check_upload(upload.name)
        if self._stopping:
            raise OverloadedError("The server is stopping; try again shortly")
        self._service.translator.stream([], upload.source, upload.target)  # Refuses a pair that is not installed.
        job = FileJob(self._service, upload, call.caller.name)
        with ExitStack() as stack:
            stack.enter_context(self._accepted.hold(call.caller.name))
            await to_its_end(partial(self.store.add, job.status(), call.caller.name, call.size))
            await to_its_end(upload.file.fileno)  # Which moves a small one from memory to disk.
            stack.enter_context(upload.file)
            sent.file, held = io.BytesIO(), stack.pop_all()
        task = self._running[job.id] = asyncio.create_task(self._run(job, call))
        held.callback(self._running.pop, job.id)
        task.add_done_callback(lambda _: held.close())
        return job.status()

    async def translate(self, call: Call, upload: Upload, sent: UploadFile) -> JobStatus:
        """Start a job and wait for it. No one else knows its id, so it goes if it fails or is cancelled."""
        id = (await self.start(call, upload, sent)).id
        try:
            if isinstance(outcome := await asyncio.shield(self._running[id]), ApiError):
                raise outcome
        except BaseException:
            await self.remove(id)
            raise
        return outcome

    async def status(self, id: str) -> JobStatus:
        if not (status := await asyncio.to_thread(self.store.status, id)):
            raise ApiError(404, _GONE)
        return status

    async def result(self, id: str) -> Download:
        if not (download := await asyncio.to_thread(self.store.result, id)):
            raise ApiError(404, _GONE)
        return download

    async def remove(self, id: str) -> None:
        """Cancel a job, or delete its result."""
        await asyncio.to_thread(self.store.remove, id)

    def wind_down(self) -> bool:
        """Take no more files whose results would die with the server. Returns whether it may now close its port."""
        self._stopping = not self.store.outlasts_the_server
        return not (self._stopping and (self._accepted.held or self.store.awaited(LINGER)))

    async def finish(self) -> None:
        await asyncio.gather(*self._running.values(), return_exceptions=True)

    async def _run(self, job: FileJob, call: Call) -> JobStatus | ApiError:
        """Report to the store until the work ends, or until the job is no longer there."""
        work = asyncio.create_task(self._translate(job, call))
        try:
            while not (await asyncio.wait([work], timeout=REPORT_SECONDS))[0]:
                if not await asyncio.to_thread(self.store.update, job.status()):
                    return ApiError(404, _GONE)
            done = job.status().model_copy(update={"status": "done", "progress": 1, "seconds_remaining": None})
            await asyncio.to_thread(self.store.update, done, work.result())
        except Exception as cause:
            error = api_error(cause)
            failed = {"status": "error", "error": error.detail, "code": error.code, "seconds_remaining": None}
            await asyncio.to_thread(self.store.update, job.status().model_copy(update=failed))
            return error
        finally:
            work.cancel()
            await asyncio.wait([work])
        self._service.characters[call.caller.account] += job.characters
        return done

    async def _translate(self, job: FileJob, call: Call) -> BinaryIO:
        async with self._threads.place(call.caller.name, call.size):
            file = await to_its_end(job.read)
            await self._service.charge(call, [job.characters])
            return await to_its_end(partial(job.write, file), job.stop)
