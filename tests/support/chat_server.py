"""A server on the loopback interface that speaks OpenAI's chat protocol, and answers as it is told to."""

import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple

SAY = "Be so kind as to say: "


class Request(NamedTuple):
    path: str
    authorization: str | None
    body: dict

    @property
    def text(self):
        """The row's, in the default prompt, after any `SAY`."""
        return re.search(r"<text>\n(.*)\n</text>", self.body["messages"][0]["content"], re.DOTALL)[1].removeprefix(SAY)


class ChatServer(ThreadingHTTPServer):
    """`answer` takes a request. It returns the model's words, a status with a body and headers, or None to hang up."""

    daemon_threads = True
    request_queue_size = 128

    def __init__(self, answer=lambda request: request.text):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url, self.answer, self.requests = f"http://127.0.0.1:{self.server_port}/v1", answer, []
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def __exit__(self, *error):
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.requests.append(request := Request(self.path, self.headers["Authorization"], body))
        if (answer := self.server.answer(request)) is None:
            return
        if isinstance(answer, str):
            choice = {"index": 0, "finish_reason": "stop", "message": {"role": "assistant", "content": answer}}
            answer = 200, {"choices": [choice], "usage": {"prompt_tokens": 30, "completion_tokens": 2}}, {}
        status, content, headers = answer
        content = content if isinstance(content, bytes) else json.dumps(content).encode()
        self.send_response(status)
        for name, value in ({"Content-Type": "application/json", "Content-Length": len(content)} | headers).items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *args):
        pass


def failure(status, message, **headers):
    return status, {"error": {"message": message}}, {name.replace("_", "-"): value for name, value in headers.items()}
