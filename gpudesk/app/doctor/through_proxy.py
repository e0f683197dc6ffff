"""Fetches the hub's login page as a browser would, but from this machine's own proxy."""

import http.client
import ssl
from contextlib import closing
from urllib.parse import urlsplit

from gpudesk.app.site import Site

SECONDS = 20


def problem_with_login_page(site: Site) -> str:
    """Empty if there is none."""
    address = site.hub.listen.replace("0.0.0.0", "127.0.0.1")
    if site.hub.certificate:
        # The certificate is for the public name, and has a check of its own. Nothing secret is sent.
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
        proxy: http.client.HTTPConnection = http.client.HTTPSConnection(
            address, timeout=SECONDS, context=context
        )
    else:
        proxy = http.client.HTTPConnection(address, timeout=SECONDS)
    try:
        with closing(proxy):
            proxy.request(
                "GET", "/hub/login", headers={"Host": urlsplit(site.hub.public_url or "").netloc or address}
            )
            reply = proxy.getresponse()
    except (OSError, http.client.HTTPException) as error:
        return f"The proxy at {address} gives no page: {getattr(error, 'strerror', None) or error}."
    # With single sign-on, the page sends the browser on.
    if reply.status >= http.HTTPStatus.BAD_REQUEST:
        return f"The proxy at {address} answers {reply.status} {reply.reason} for the login page."
    return "" if reply.getheader("X-JupyterHub-Version") else f"What answers at {address} is not the hub."
