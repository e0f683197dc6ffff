"""The users' pages of the manual. They are open to everyone, as one of them is on signing in."""

import asyncio
import mimetypes

from jupyterhub.handlers import BaseHandler

from gpudesk.app.manual.help import INDEXES, read_help
from gpudesk.app.pages import HELP


class HelpPage(BaseHandler):
    async def get(self, address: str | None) -> None:
        """The address is only looked up, and never becomes a path."""
        manual = await asyncio.to_thread(read_help)
        if not address:
            self.redirect(HELP + INDEXES[0])
        elif picture := manual.pictures.get(address):
            self.set_header("Content-Type", mimetypes.guess_type(address)[0])
            self.finish(picture)
        else:
            page = manual.pages.get(address)
            self.set_status(200 if page else 404)
            self.finish(await self.render_template("help.html", page=page, pages=manual.pages.values()))
