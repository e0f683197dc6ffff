"""Serves `tensorboard` or `visdom` on the socket that is its standard input. Their own commands need a port.

It runs in whichever Python has that package, so it uses nothing else of gpudesk.
"""

import os
import socket
import sys
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

NOT_INSTALLED = 69
LISTENING = 0


def socket_of(name: str) -> Path:
    return Path(os.environ["GPUDESK_JOB_FOLDER"], f"{name}.socket")


def tensorboard() -> None:
    def serve(app: object, flags: object) -> None:
        serving = import_module("werkzeug.serving")
        serving.make_server("unix://socket", 0, app, threaded=True, fd=LISTENING).serve_forever()

    import_module("logging").getLogger("werkzeug").setLevel("WARNING")
    board = import_module("tensorboard.program").TensorBoard(server_class=serve)
    # The fast loader is a second server, on a port of the node. A resumed run writes to a further file.
    board.configure(["", f"--logdir={Path.home() / 'runs'}", "--load_fast=false", "--reload_multifile=true"])
    board.main()


def visdom() -> None:
    server = import_module("visdom.server.app")
    if not Path(server.tornado_settings["static_path"], "js/plotly-plotly.min.js").exists():
        fetch = "from visdom.server.build import download_scripts; download_scripts()"
        sys.exit(
            f"visdom lacks its page's scripts. On a machine with internet, run:\n{sys.executable} -c '{fetch}'"
        )
    server.tornado_settings["autoreload"] = False
    app = server.Application()
    # Leads through the proxy. Tornado's own function also refuses the "../user/style.css" in visdom's page.
    static = f"{os.environ['JUPYTERHUB_SERVICE_PREFIX']}visdom/static/"
    import_module("tornado.web").RequestHandler.static_url = lambda _, path, **options: static + path
    listening = socket.socket(fileno=LISTENING)
    listening.setblocking(False)
    import_module("tornado.httpserver").HTTPServer(app).add_socket(listening)
    import_module("tornado.ioloop").IOLoop.current().start()


if __name__ == "__main__":
    if not find_spec(sys.argv[1]):
        sys.exit(NOT_INSTALLED)
    {"tensorboard": tensorboard, "visdom": visdom}[sys.argv[1]]()
