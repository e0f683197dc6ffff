"""The program of a terminal on the GPU, in the editor. It passes keys to the server, and shows what comes back."""

import atexit
import codecs
import json
import os
import select
import signal
import socket
import sys
import termios
import tty
from pathlib import Path

from gpudesk_notebook.job import job_folder

SOCKET = "gpu-terminal.socket"
PIECE = 4096


def main() -> None:
    server, decoder = socket.socket(socket.AF_UNIX), codecs.getincrementaldecoder("utf-8")("replace")
    server.connect(str(job_folder.path(SOCKET)))

    def send(*message: object) -> None:
        server.sendall(f"{json.dumps(message)}\n".encode())

    # Through a pipe, so that a new size never lands in the middle of another message.
    resized, on_signal = os.pipe2(os.O_NONBLOCK)
    signal.set_wakeup_fd(on_signal)
    signal.signal(signal.SIGWINCH, lambda *_: None)
    atexit.register(termios.tcsetattr, sys.stdin, termios.TCSAFLUSH, termios.tcgetattr(sys.stdin))
    tty.setraw(sys.stdin)
    send("set_size", *reversed(os.get_terminal_size()))
    send("folder", str(Path.cwd()))
    while True:
        ready, _, _ = select.select([server.fileno(), resized, sys.stdin.fileno()], [], [])
        if not (data := os.read(ready[0], PIECE)):
            return
        if ready[0] == server.fileno():
            sys.stdout.buffer.write(data)
            sys.stdout.flush()
        elif ready[0] == resized:
            send("set_size", *reversed(os.get_terminal_size()))
        else:
            send("stdin", decoder.decode(data))


if __name__ == "__main__":
    main()
