"""Keeps the services on loopback addresses that no other test process uses, and gives the nodes names."""

import os
import socket
import threading
from contextlib import ExitStack
from unittest import mock

import aiohttp
from tornado.httpserver import HTTPServer

HUB_HOST = "interface.cluster.test"
FIRST_PORT = 18081


def own_address():
    pid = os.getpid()
    return f"127.{64 + (pid >> 16)}.{pid >> 8 & 255}.{pid & 255}"


def node_addresses(site):
    return {name: f"127.0.1.{number}" for number, name in enumerate(site.nodes, 1)}


def private_network(site):
    names = node_addresses(site) | {HUB_HOST: own_address(), "localhost": "127.0.0.1"}
    look_up, listen = socket.getaddrinfo, HTTPServer.listen

    def getaddrinfo(host, port, family=0, type=0, proto=0, flags=0):
        if not (address := names.get(host, host)).startswith("127."):
            raise socket.gaierror(socket.EAI_NONAME, "Name or service not known")
        return look_up(address, port, socket.AF_INET, type, proto, socket.AI_NUMERICHOST)

    def listen_on_loopback(server, port, address=None):
        listen(server, port, own_address())
        on_stop = threading.current_thread().on_stop
        on_stop.push_async_callback(server.close_all_connections)
        on_stop.callback(server.stop)

    with ExitStack() as patches:
        patches.enter_context(mock.patch("socket.getaddrinfo", getaddrinfo))
        patches.enter_context(mock.patch("aiohttp.connector.DefaultResolver", aiohttp.ThreadedResolver))
        patches.enter_context(mock.patch.object(HTTPServer, "listen", listen_on_loopback))
        return patches.pop_all()
