"""Forms that are sent twice, on a real web server."""

import asyncio
from contextlib import asynccontextmanager

import aiohttp
import pytest
from tornado import httpserver, netutil, web

from gpudesk.app.pages import submissions
from gpudesk.app.pages.submissions import PostsOnce, Submissions
from gpudesk.core.errors import Refusal

FORM = {"_form": "one", "hours": "2"}


class Counter(PostsOnce, web.RequestHandler):
    @property
    def sender(self):
        return self.request.headers["User"]

    async def prepare(self):
        self.settings["arrived"].put_nowait(self)

    async def post(self):
        self.settings["done"].append(self.sender)
        number = len(self.settings["done"])
        await self.settings["go"].wait()
        if status := int(self.get_body_argument("fails", 0)):
            raise web.HTTPError(status)
        self.set_cookie("number", str(number))
        self.set_header("Content-Type", "text/csv")
        if self.get_body_argument("downloads", ""):
            self.set_header("Content-Disposition", "attachment")
        self.write(f"password {number}")
        if self.get_body_argument("streams", ""):
            await self.flush()

    def on_connection_close(self):
        self.settings["hung_up"].set()

    def write_error(self, status_code, exc_info):
        self.set_status(exc_info[1].status if isinstance(exc_info[1], Refusal) else status_code)


@asynccontextmanager
async def server(**limits):
    handler = type("Handler", (Counter,), {"submissions": Submissions(**limits)})
    application = web.Application(
        [("/.*", handler)], done=[], arrived=asyncio.Queue(), go=asyncio.Event(), hung_up=asyncio.Event()
    )
    application.settings["go"].set()
    http, (socket,) = httpserver.HTTPServer(application), netutil.bind_sockets(0, "127.0.0.1")
    http.add_socket(socket)

    async def post(data=FORM, user="ada", path="/"):
        url = f"http://127.0.0.1:{socket.getsockname()[1]}{path}"
        async with aiohttp.request("POST", url, data=data, headers={"User": user}) as reply:
            cookie = reply.cookies.get("number")
            return reply.status, reply.content_type, cookie and cookie.value, await reply.text()

    try:
        yield post, application.settings
    finally:
        http.stop()
        await http.close_all_connections()


def sheet(number):
    return 200, "text/csv", str(number), f"password {number}"


async def under_way(post, state, data):
    sent = asyncio.create_task(post(data))
    await state["arrived"].get()
    return sent


@pytest.mark.parametrize(
    "data",
    [FORM, FORM | {"downloads": "yes"}, {"hours": "2"}],
    ids=["a form", "a download", "a program's request"],
)
def test_the_second_click_gets_the_reply_that_the_browser_hung_up_on(data):
    async def check():
        async with server() as (post, state):
            state["go"].clear()
            (await under_way(post, state, data)).cancel()
            await state["hung_up"].wait()
            second = await under_way(post, state, data)
            state["go"].set()
            assert await second == sheet(1)
            assert await post(data) == sheet(1 if data == FORM else 2)

    asyncio.run(check())


def test_another_page_field_address_file_or_user_is_another_submission():
    def upload(content):
        form = aiohttp.FormData(FORM)
        form.add_field("file", content, filename="roster.csv")
        return form

    async def check():
        async with server() as (post, _):
            replies = [
                *(await post(), await post(FORM | {"_form": "two"}), await post(FORM | {"hours": "3"})),
                *(await post(path="/other"), await post(user="bob")),
                *(await post(upload(b"ada")), await post(upload(b"bob"))),
            ]
            assert replies == [sheet(number) for number in range(1, 8)]
            assert await post(upload(b"ada")) == sheet(6)

    asyncio.run(check())


@pytest.mark.parametrize(("status", "times"), [(400, 2), (429, 2), (503, 2), (500, 1), (504, 1)])
def test_a_refusal_can_be_tried_again_but_not_what_may_have_been_done(status, times):
    async def check():
        async with server() as (post, state):
            assert [(await post(FORM | {"fails": status}))[0] for _ in range(2)] == [status, status]
            assert len(state["done"]) == times

    asyncio.run(check())


def test_a_late_reload_does_nothing_and_shows_no_password():
    async def check():
        async with server(keep_reply_seconds=0) as (post, state):
            assert await post() == sheet(1)
            assert await post() == (409, "text/html", None, "")
            assert len(state["done"]) == 1

    asyncio.run(check())


def test_a_streamed_download_is_made_again_after_the_first():
    async def check():
        async with server() as (post, state):
            state["go"].clear()
            sent = [await under_way(post, state, FORM | {"streams": "yes"}) for _ in range(2)]
            assert len(state["done"]) == 1
            state["go"].set()
            assert await asyncio.gather(*sent) == [sheet(1), sheet(2)]

    asyncio.run(check())


def test_one_users_many_forms_push_out_only_their_own(monkeypatch):
    monkeypatch.setattr(submissions, "MOST_FOR_EACH_USER", 2)

    async def check():
        async with server() as (post, _):
            await post()
            for number in range(3):
                await post({"_form": number}, user="bob")
            assert (await post(), await post({"_form": 0}, user="bob")) == (sheet(1), sheet(5))

    asyncio.run(check())
