"""Driving Firefox by its Marionette protocol. Playwright needs a build of its own."""

import contextlib
import json
import socket
import subprocess

from tests.browsing import PATIENCE_MS, program
from tests.waiting import eventually

ENTER = "\ue007"


class Firefox:
    def __init__(self, stream):
        self._stream = stream
        self._receive()  # Its greeting.
        self._command("NewSession", timeouts={"implicit": PATIENCE_MS})

    def goto(self, url):
        self._command("Navigate", url=url)

    def find(self, selector, using="css selector"):
        """Waits for the element."""
        [element] = self._command("FindElement", using=using, value=selector)["value"].values()
        return element

    def click(self, label):
        self._command("ElementClick", id=self.find(f"//button[text()='{label}']", "xpath"))

    def press(self, keys):
        steps = [{"type": step, "value": key} for key in keys for step in ("keyDown", "keyUp")]
        self._command("PerformActions", actions=[{"type": "key", "id": "keyboard", "actions": steps}])

    def _command(self, name, **parameters):
        message = json.dumps([0, 0, f"WebDriver:{name}", parameters])
        self._stream.write(f"{len(message)}:{message}".encode())
        self._stream.flush()
        _, _, error, result = self._receive()
        assert error is None, error
        return result

    def _receive(self):
        length = b""
        while (character := self._stream.read(1)).isdigit():
            length += character
        return json.loads(self._stream.read(int(length)))


@contextlib.contextmanager
def firefox(folder):
    """It saves downloads in `folder`."""
    (profile := folder / "profile").mkdir()
    preferences = {
        "marionette.port": 0,
        "browser.download.folderList": 2,
        "browser.download.dir": str(folder),
    }
    lines = (f"user_pref({json.dumps(name)}, {json.dumps(value)});" for name, value in preferences.items())
    (profile / "user.js").write_text("\n".join(lines))
    command = [program("firefox-esr", "firefox"), "--headless", "--marionette", "--profile", profile]
    with subprocess.Popen(command) as process:
        try:
            port_file = profile / "MarionetteActivePort"
            port = int(eventually(lambda: port_file.exists() and port_file.read_text()))
            with socket.create_connection(("127.0.0.1", port)) as link, link.makefile("rwb") as stream:
                yield Firefox(stream)
        finally:
            process.terminate()
