"""Headless Chromium, for the tests of pages."""
import base64
import json
import os
import re
import subprocess
import sys
from pathlib import Path


class Browser:
    """Speaks the DevTools protocol over descriptors 3 and 4."""

    def __init__(self, folder, shots, stack):
        self.shots = shots
        self.process = subprocess.Popen(
            ["sh", "-c", 'exec "$@" 3<&0 4>&1 >/dev/null 2>browser.log', "sh", Path(__file__).resolve().with_name("server"), "chromium",
             "--no-sandbox", "--hide-scrollbars", "--disable-gpu", "--no-proxy-server", "--remote-debugging-pipe", f"--user-data-dir={folder}/profile", "about:blank"],
            stdin=subprocess.PIPE, stdout=subprocess.PIPE, cwd=folder)
        stack.callback(lambda: (self.process.terminate(), self.process.wait()))
        self.unread, self.count, self.events, self.session = b"", 0, [], {}
        target = self.call("Target.createTarget", url="about:blank")
        self.session = self.call("Target.attachToTarget", flatten=True, **target)
        self.call("Page.enable"), self.call("Network.enable")

    def receive(self):
        while b"\0" not in self.unread:
            self.unread += os.read(self.process.stdout.fileno(), 1 << 20) or sys.exit("Chromium has ended.")
        message, self.unread = self.unread.split(b"\0", 1)
        self.events.append(json.loads(message))
        return self.events[-1]

    def call(self, method, **parameters):
        self.count += 1
        self.process.stdin.write(json.dumps({"id": self.count, "method": method, "params": parameters, **self.session}).encode() + b"\0")
        self.process.stdin.flush()
        while (message := self.receive()).get("id") != self.count:
            pass
        return message["result"]

    def value(self, expression):
        return self.call("Runtime.evaluate", expression=expression, returnByValue=True)["result"].get("value")

    def loading(self, action):
        start = len(self.events)
        action()
        while not any(event.get("method") == "Page.loadEventFired" for event in self.events[start:]):
            self.receive()

    def text(self):
        return self.value("document.body.innerText")

    def shoot(self, name, width, height, scheme):
        self.call("Emulation.setDeviceMetricsOverride", width=width, height=height, deviceScaleFactor=1, mobile=width < 500)
        self.call("Emulation.setEmulatedMedia", features=[{"name": "prefers-color-scheme", "value": scheme}])
        assert self.value("document.documentElement.scrollWidth") <= width, f"{name} scrolls sideways"
        red = int(re.search(r"\d+", self.value("getComputedStyle(document.body).backgroundColor"))[0])
        assert (red < 128) == (scheme == "dark"), f"{name} is not {scheme}"
        (self.shots / f"{name}.png").write_bytes(base64.b64decode(self.call("Page.captureScreenshot")["data"]))
