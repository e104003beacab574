"""`dask_server.py scheduler PROTOCOL` or `dask_server.py NAME SCHEDULER`, for `dask_cluster`."""

import asyncio
import sys
from pathlib import Path

import dask
from distributed import Scheduler, Worker
from distributed.node import ServerNode


async def serve(name, where):
    # Dask has no option for this: even with no dashboard, it listens for HTTP.
    ServerNode.start_http_server = lambda *_, **__: None
    dask.config.set({"distributed.worker.profile.enabled": False})
    dask.config.set({"distributed.admin.tick.interval": "1s"})
    if name == "alien":
        from stress_stack.backends.python import toolchain

        toolchain._QUESTION = toolchain._QUESTION.replace(
            '"build": sys.version', '"build": "another"'
        )
    if name == "scheduler":
        server = Scheduler(host="127.0.0.1", port=0, protocol=where, dashboard=False)
    else:
        server = Worker(where, host="127.0.0.1", nthreads=1, local_directory=".", dashboard=False)
    async with server:
        Path("address").write_text(server.address)
        await server.finished()


if __name__ == "__main__":
    asyncio.run(serve(*sys.argv[1:]))
