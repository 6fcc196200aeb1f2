"""Headless Chromium over the WebDriver protocol, and Firefox over Marionette, which needs no driver."""

import base64
import json
import os
import re
import shutil
import socket
import subprocess
import tempfile
import time
import urllib.error
import urllib.request
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest

ENTER, BACKSPACE, ESCAPE, LEFT, RIGHT, DOWN, DELETE = "\ue007\ue003\ue00c\ue012\ue014\ue015\ue017"
PHONE, DESK = (390, 844), (1100, 800)
_CHROMIUM_FLAGS = (
    "headless disable-gpu disable-quic no-first-run disable-background-networking disable-component-update disable-sync"
)
# Marionette itself turns off updates, telemetry and the other calls home.
_FIREFOX_PREFERENCES = {
    "marionette.port": 0,
    "browser.download.folderList": 2,
    "dom.ipc.processPrelaunch.enabled": False,
}
# Marionette's name for each command, and its path in WebDriver.
_PATHS = {
    "Navigate": "/url",
    "Refresh": "/refresh",
    "ExecuteScript": "/execute/sync",
    "PerformActions": "/actions",
    "AcceptAlert": "/alert/accept",
    "DismissAlert": "/alert/dismiss",
}
_STICKING_OUT = """
const width = document.documentElement.clientWidth;
return [...document.querySelectorAll("html, body *")].filter((each) => {
  if (!each.checkVisibility()) return false;
  const box = each.getBoundingClientRect();
  const frame = each.ownerSVGElement?.getBoundingClientRect() ?? {left: 0, right: width};
  const spills = !each.ownerSVGElement && each.clientWidth && each.scrollWidth > each.clientWidth + 1;
  return box.left < frame.left - 1 || box.right > frame.right + 1
    || (spills && getComputedStyle(each).textOverflow !== "ellipsis");
}).map((each) => `${each.tagName}: ${each.textContent.slice(0, 60)}`);
"""


class Browser:
    """A subclass has `call`, `resize` and `screenshot`."""

    def open(self, file, size=DESK):
        self.resize(*size)
        self.call("Navigate", url=Path(file).resolve().as_uri())
        assert self.run("return [innerWidth, innerHeight]") == list(size)

    def run(self, script, *arguments):
        return self.call("ExecuteScript", script=script, args=arguments)

    def text(self, selector):
        """Empty for what is hidden."""
        return self.run(
            "const found = document.querySelector(arguments[0]); return found.checkVisibility() ? found.innerText : ''",
            selector,
        )

    def box(self, selector):
        return self.run("return document.querySelector(arguments[0]).getBoundingClientRect().toJSON()", selector)

    def sticking_out(self):
        """What is wider than the screen, its chart or its own box."""
        return self.run(_STICKING_OUT)

    def reply(self, command):
        """To the question that the page is about to ask."""
        for _ in range(600):
            time.sleep(0.1)
            with suppress(AssertionError, urllib.error.HTTPError):
                return self.call(command)
        raise TimeoutError(command)

    def press(self, keys):
        actions = [{"type": kind, "value": key} for key in keys for kind in ("keyDown", "keyUp")]
        self.call("PerformActions", actions=[{"type": "key", "id": "keyboard", "actions": actions}])

    def click(self, selector, times=1):
        self.run("document.querySelector(arguments[0]).scrollIntoView({block: 'nearest'})", selector)
        box = self.box(selector)
        move = {"type": "pointerMove", "x": int(box["x"] + box["width"] / 2), "y": int(box["y"] + box["height"] / 2)}
        clicks = [{"type": kind, "button": 0} for kind in ("pointerDown", "pointerUp")] * times
        self.call("PerformActions", actions=[{"type": "pointer", "id": "mouse", "actions": [move, *clicks]}])


class _Chromium(Browser):
    def __init__(self, url, capabilities):
        self._url = f"{url}/session"
        self._url += "/" + self.request("", {"capabilities": {"alwaysMatch": capabilities}})["sessionId"]

    def request(self, path, body=None, method=None):
        request = urllib.request.Request(
            self._url + path, body if body is None else json.dumps(body).encode(), method=method
        )
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request, timeout=120) as response:
            return json.load(response)["value"]

    def call(self, command, **body):
        return self.request(_PATHS[command], body)

    def resize(self, width, height):
        metrics = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": False}
        self.request("/goog/cdp/execute", {"cmd": "Emulation.setDeviceMetricsOverride", "params": metrics})

    def screenshot(self, file):
        Path(file).write_bytes(base64.b64decode(self.request("/screenshot")))


class _Firefox(Browser):
    def __init__(self, stream):
        self._stream = stream
        self._receive()
        self.call("NewSession")

    def _receive(self):
        return json.loads(self._stream.read(int(b"".join(iter(lambda: self._stream.read(1) or b":", b":")))))

    def send(self, command, **body):
        message = json.dumps([0, 0, command, body])
        self._stream.write(f"{len(message)}:{message}".encode())
        self._stream.flush()
        _, _, error, result = self._receive()
        assert error is None, error
        return result and result.get("value")

    def call(self, command, **body):
        return self.send(f"WebDriver:{command}", **body)

    def resize(self, width, height):
        """Its window cannot be as narrow as a phone, so the page's frame in it is sized."""
        self.send("Marionette:SetContext", value="chrome")
        sizes = "".join(f"{end}-width: {width}px; {end}-height: {height}px;" for end in ("min", "max"))
        self.run("gBrowser.selectedBrowser.style.cssText = arguments[0]", sizes)
        self.send("Marionette:SetContext", value="content")

    def screenshot(self, file):
        Path(file).write_bytes(base64.b64decode(self.call("TakeScreenshot", full=False)))


def wait_for(file):
    for _ in range(1200):
        if file.exists() and file.stat().st_size:
            return file
        time.sleep(0.05)
    raise TimeoutError(file)


@contextmanager
def chromium(downloads):
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    if not program or not shutil.which("chromedriver"):
        pytest.skip("needs chromium and chromedriver on the PATH")
    flags = [f"--{flag}" for flag in _CHROMIUM_FLAGS.split()]
    # Chromium does not start as root with its sandbox.
    flags += ["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []
    options = {"binary": program, "args": flags, "prefs": {"download.default_directory": str(downloads)}}
    with subprocess.Popen(["chromedriver", "--port=0"], stdout=subprocess.PIPE, text=True) as driver:
        try:
            port = next(found[1] for line in driver.stdout if (found := re.search(r"successfully on port (\d+)", line)))
            wanted = {"goog:chromeOptions": options, "goog:loggingPrefs": {"browser": "ALL"}}
            browser = _Chromium(f"http://127.0.0.1:{port}", wanted)
            try:
                yield browser
                assert browser.request("/se/log", {"type": "browser"}) == []
            finally:
                browser.request("", method="DELETE")
        finally:
            driver.terminate()


@contextmanager
def firefox(downloads):
    if not (program := shutil.which("firefox-esr") or shutil.which("firefox")):
        pytest.skip("needs firefox on the PATH")
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as profile:
        preferences = _FIREFOX_PREFERENCES | {"browser.download.dir": str(downloads)}
        lines = (f"user_pref({json.dumps(name)}, {json.dumps(value)});\n" for name, value in preferences.items())
        Path(profile, "user.js").write_text("".join(lines))
        command = [program, "--headless", "--marionette", "--remote-allow-system-access", "--profile", profile]
        screen = {"HOME": profile, "MOZ_HEADLESS_WIDTH": "1400", "MOZ_HEADLESS_HEIGHT": "1200"}
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        with subprocess.Popen(command, env=os.environ | screen, **quiet) as process:
            try:
                port = int(wait_for(Path(profile, "MarionetteActivePort")).read_text())
                with socket.create_connection(("127.0.0.1", port), 120) as link, link.makefile("rwb") as stream:
                    yield _Firefox(stream)
            finally:
                process.terminate()
