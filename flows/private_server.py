"""A Prefect server for one process's runs: `python -m ivusflow.flows.private_server SOCKET HOME`."""

import shutil
import socket
import sys

lazy import uvicorn
lazy from prefect.server.api.server import create_app

from ..tasks.children import end_with_parent

if __name__ == "__main__":
    end_with_parent(lambda: shutil.rmtree(sys.argv[2], ignore_errors=True))
    # Nothing is scheduled on this server, so it needs none of the services that would poll its database.
    app = create_app(webserver_only=True, final=True)
    server = uvicorn.Server(uvicorn.Config(app, log_level="critical", access_log=False, timeout_keep_alive=600))
    server.run([socket.socket(fileno=int(sys.argv[1]))])
