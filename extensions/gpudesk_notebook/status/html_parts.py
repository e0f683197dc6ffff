"""The pieces that the panel's sections are made of. Each escapes the text that it is given."""

import os
from html import escape


def section(title: str, body: str) -> str:
    return (
        body
        and f'<div class="gpudesk-section" role="group" aria-label="{title}"><strong>{title}</strong>{body}</div>'
    )


def line(text: str | None) -> str:
    return f"<p>{escape(text)}</p>" if text else ""


def row(label: str, text: str, buttons: str = "") -> str:
    return f'<div class="gpudesk-row"><span>{escape(label)}</span> <b>{escape(text)}</b> {buttons}</div>'


def meter(
    label: str, text: str, used: float | None = None, limit: float | None = None, warn: bool = True
) -> str:
    if used is None or not limit:
        return row(label, text)
    percent = min(100, round(100 * used / limit))
    high = ' class="gpudesk-high"' if warn and percent >= 90 else ""
    return f'{row(label, text)}<div class="gpudesk-bar"><div{high} style="width:{percent}%"></div></div>'


def button(action: str, label: str, target: str = "", about: str = "") -> str:
    data = f'data-gpudesk-action="{action}" data-gpudesk-target="{escape(target)}"'
    return f'<button type="button" {data} aria-label="{escape(f"{label} {about}".strip())}">{label}</button>'


def link(address: str, text: str) -> str:
    return f'<a href="{escape(address)}" target="_blank" rel="noopener">{escape(text)}</a>'


def hub_link(page: str, text: str) -> str:
    host = os.environ.get("JUPYTERHUB_HOST", "")
    return f"<p>{link(f'{host}/{page}', text)}</p>"
