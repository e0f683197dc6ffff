"""Signing in, and changing one's password."""

from typing import Any

from jupyterhub.handlers import LoginHandler
from tornado import web
from tornado.httputil import url_concat

from gpudesk.adapters.freeipa.password_policy import AgainstPolicy
from gpudesk.app.pages import PORTAL, portal_pages
from gpudesk.core.errors import Refusal
from gpudesk_spawner.auth.authenticator import MustChangePassword
from gpudesk_spawner.pages.base import FormPage


class LoginPage(FormPage, LoginHandler):
    # A one-time code must not work again.
    remembers = False

    @property
    def _is_signed_in(self) -> bool:
        """By the first half of a double click, or in another tab. That has outdated this form's XSRF token."""
        return bool(self.sender) and self.sender == self.get_body_argument("username", "").lower()

    def check_xsrf_cookie(self) -> None:
        try:
            super().check_xsrf_cookie()
        except web.HTTPError:
            if not self._is_signed_in:
                raise

    async def post(self) -> None:
        if self._is_signed_in:
            self.redirect(self.get_next_url(self.current_user))
            return
        try:
            await super().post()
        except MustChangePassword:
            query = {
                "username": self.get_argument("username"),
                "next": self.get_argument("next", ""),
                "expired": "1",
            }
            self.redirect(url_concat(f"{self.hub.base_url}change-password", query))


class ChangePasswordPage(FormPage):
    """Open to everyone, as FreeIPA's own is: the old password is the proof."""

    @property
    def sender(self) -> str:
        """Not the user, who is signed in between a form and its repeat."""
        return ""

    def check_xsrf_cookie(self) -> None:
        # The first passed this check with the same token, which the sign-in has outdated since.
        if not self.is_repeat:
            super().check_xsrf_cookie()

    async def get(self, error: str = "", changed: bool = False) -> None:
        page = await self.render_template(
            "change_password.html",
            username=self.get_argument("username", self.current_user.name if self.current_user else ""),
            expired=bool(self.get_argument("expired", "")),
            next_url=self.get_argument("next", ""),
            error=error,
            changed=changed,
        )
        self.finish(page)

    async def post(self) -> None:
        name = self.get_body_argument("username", "")
        old, new, again = (
            self.get_body_argument(field, "", strip=False) for field in ("old", "new", "again")
        )
        code = "".join(self.get_body_argument("otp", "").split())
        try:
            if new != again:
                raise Refusal("The two new passwords differ.", "Type the same one twice.")
            async with self.authenticator.password_attempt(self, name):
                name = await self.manager.people.true_name(name[:300])
                await self._change(name, old, new, code)
        except Refusal as refusal:
            self.set_status(refusal.status)
            await self.get(error=str(refusal))
            return
        try:
            # A one-time code is spent now, so its owner signs in with the next one.
            user = None if code else await self.login_user({"username": name, "password": new})
        except web.HTTPError:
            user = None
        if user:
            self.redirect(self.get_next_url(user))
        else:
            await self.get(changed=True)

    async def _change(self, name: str, old: str, new: str, code: str) -> None:
        try:
            await self.authenticator.passwords.change(name, old, new, code)
        except AgainstPolicy as refusal:
            # Only now, when the old password has been proved: a policy would tell of someone's groups.
            policy = await self.manager.people.password_policy(name)
            raise AgainstPolicy(refusal.why, refusal.length, policy) from None


def page_after_login(handler: Any) -> str:
    """Empty for the hub's own choice: the launch page, or the notebook."""
    if not (user := handler.current_user):
        return ""
    manager, notebook = handler.settings["manager"], user.spawner.notebook
    if notebook:
        # A suspended one would leave the browser hanging.
        return f"{handler.hub.base_url}home" if notebook.is_suspended else ""
    groups = {group.name for group in user.groups}
    pages = portal_pages(manager.site, user.name, groups, manager.records)
    has_class = any(course.is_open and user.name in course.staff for course in manager.records.courses)
    wanted = ["help-desk", *["courses"] * has_class, *["grants"] * (not manager.site.group_of(groups))]
    return next((PORTAL + page for page in wanted if page in pages), "")
