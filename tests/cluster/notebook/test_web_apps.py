"""A user's own web apps open behind the login, and nobody else's do."""

import subprocess
import sys

import pytest
from playwright.sync_api import expect

from gpudesk_trial.layout import VENV, inside
from support import on_demand

SERVE = """
import http.server, socket, threading
class Server(http.server.HTTPServer):
    address_family = socket.AF_INET6 if ":" in {host!r} else socket.AF_INET
threading.Thread(target=Server(({host!r}, {port}), http.server.SimpleHTTPRequestHandler).serve_forever).start()
"""
APPS = "/opt/web-apps"
GRADIO = f"""
import os, sys; sys.path.insert(0, "{APPS}"); os.environ["GRADIO_ANALYTICS_ENABLED"] = "False"
import gradio
_ = gradio.Interface(lambda name: f"Hello {{name}}", "text", "text").launch(inline=False)
"""
STREAMLIT = """
import streamlit
if streamlit.button("Count"):
    streamlit.write("Counted", 6 * 7)
"""


def test_only_the_users_own_ports_are_forwarded_and_listed(trial, hub, visit):
    for name in ("student1", "student2"):
        hub.start(name, profile="cpu")
    trial.put("student1", "page.txt", "mine")
    own, neighbour = hub.kernel("student1"), hub.kernel("student2")
    for kernel, host, port in [
        (own, "127.0.0.1", 8101),
        (own, "0.0.0.0", 8102),
        (neighbour, "::1", 8101),
        (neighbour, "127.0.0.1", 8103),
    ]:
        kernel.run(SERVE.format(host=host, port=port))

    def get(path, token=None):
        return hub.request("GET", f"/user/student1/proxy/{path}", token, allow_redirects=False)

    assert [get(f"{port}/page.txt").text for port in (8101, 8102)] == ["mine"] * 2
    assert get("8101").headers["Location"].endswith("/proxy/8101/")
    for path in ("8103/", "absolute/8103/", "8104/", "99999/", "localhost:8103/", "127.0.0.1:8101/"):
        assert get(path).status_code == 403, path
    assert get("8101/page.txt", hub.token("student2")).status_code in (302, 403)

    person = visit("student1")
    person.open_notebook(hub, "student1")
    person.page.locator(".gpudesk-summary").click()
    for origin, status in [(trial.url, 200), ("http://neighbour.hub.test", 403)]:
        address = f"{trial.url}/user/student1/proxy/8101/page.txt"
        assert person.page.request.get(address, headers={"Origin": origin}).status == status
    listed = person.page.locator("#gpudesk-details").get_by_role("group", name="Web apps").locator("p")
    expect(listed).to_contain_text(
        ["Others on this node can reach it", "Everyone on the cluster can reach it"]
    )
    expect(listed.get_by_role("link")).to_have_text(["Port 8101", "Port 8102"])


@pytest.fixture(scope="module")
def real_apps(trial):
    """The trial has no package index, so they are installed from outside."""
    if not inside(f"{APPS}/done").exists():
        version = trial.run(f"{VENV}/bin/python", "-c", "import sys; print(*sys.version_info[:2], sep='.')")
        options = [
            "--quiet",
            "--only-binary=:all:",
            f"--python-version={version}",
            f"--target={inside(APPS)}",
        ]
        # pip judges Gradio's condition for audioop-lts by its own Python.
        packages = ["gradio", "streamlit", "audioop-lts"]
        subprocess.run([sys.executable, "-m", "pip", "install", *options, *packages], check=True)
        inside(f"{APPS}/done").touch()


def opened(person, port):
    with person.page.context.expect_page() as tab:
        person.page.locator("#gpudesk-details").get_by_role("link", name=f"Port {port}").click()
    return tab.value


@pytest.mark.long
def test_gradio_from_a_cell_on_demand_and_streamlit_from_a_terminal(trial, hub, visit, real_apps):
    person = on_demand.opened(hub, visit, "student1")
    person.page.locator(".gpudesk-summary").click()
    expect(person.run_cell(GRADIO)).to_contain_text("127.0.0.1:7860", timeout=120_000)
    trial.put("student1", "app.py", STREAMLIT)
    options = "--server.headless=true --browser.gatherUsageStats=false --server.address=127.0.0.1"
    hub.terminal("student1").send(
        f"PYTHONPATH={APPS} python -m streamlit run app.py {options} --global.developmentMode=false"
    )

    streamlit = opened(person, 8501)
    streamlit.get_by_role("button", name="Count").click()
    expect(streamlit.get_by_text("Counted")).to_contain_text("42")
    person.screenshot("web-apps")
    gradio = opened(person, 7860)
    gradio.get_by_label("name").fill("Ada")
    gradio.get_by_role("button", name="Submit").click()
    expect(gradio.get_by_label("output")).to_have_value("Hello Ada")
