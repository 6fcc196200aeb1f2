"""Headless Chromium, driven over the WebDriver protocol."""

import base64
import json
import os
import re
import shutil
import subprocess
import urllib.request
from contextlib import contextmanager
from pathlib import Path

import pytest

ENTER, BACKSPACE, ESCAPE, LEFT, RIGHT, DOWN, DELETE = (
    "\ue007",
    "\ue003",
    "\ue00c",
    "\ue012",
    "\ue014",
    "\ue015",
    "\ue017",
)
_FLAGS = (
    "headless disable-gpu disable-quic no-first-run disable-background-networking disable-component-update disable-sync"
)


class Browser:
    def __init__(self, url):
        self._url = url

    def call(self, path, body=None, method=None):
        request = urllib.request.Request(
            self._url + path, body if body is None else json.dumps(body).encode(), method=method
        )
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request, timeout=120) as response:
            return json.load(response)["value"]

    def open(self, file):
        self.call("/url", {"url": Path(file).resolve().as_uri()})

    def run(self, script):
        return self.call("/execute/sync", {"script": script, "args": []})

    def text(self, selector):
        return self.run(f"return document.querySelector({json.dumps(selector)}).innerText")

    def press(self, keys):
        actions = [{"type": kind, "value": key} for key in keys for kind in ("keyDown", "keyUp")]
        self.call("/actions", {"actions": [{"type": "key", "id": "keyboard", "actions": actions}]})

    def click(self, selector):
        (element,) = self.call("/element", {"using": "css selector", "value": selector}).values()
        self.call(f"/element/{element}/click", {})

    def screenshot(self, file):
        Path(file).write_bytes(base64.b64decode(self.call("/screenshot")))


@contextmanager
def chromium(downloads):
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    if not program or not shutil.which("chromedriver"):
        pytest.skip("needs chromium and chromedriver on the PATH")
    flags = [f"--{flag}" for flag in _FLAGS.split()] + ["--window-size=1100,800"]
    # Chromium does not start as root with its sandbox.
    flags += ["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []
    options = {"binary": program, "args": flags, "prefs": {"download.default_directory": str(downloads)}}
    with subprocess.Popen(["chromedriver", "--port=0"], stdout=subprocess.PIPE, text=True) as driver:
        try:
            port = next(found[1] for line in driver.stdout if (found := re.search(r"successfully on port (\d+)", line)))
            url = f"http://127.0.0.1:{port}/session"
            wanted = {"goog:chromeOptions": options, "goog:loggingPrefs": {"browser": "ALL"}}
            browser = Browser(f"{url}/{Browser(url).call('', {'capabilities': {'alwaysMatch': wanted}})['sessionId']}")
            try:
                yield browser
            finally:
                browser.call("", method="DELETE")
        finally:
            driver.terminate()
