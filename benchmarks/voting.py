"""How much time `hf-clsp vote` adds to that of a slow server, at the same concurrency.

Usage: python benchmarks/voting.py [--rows 400] [--seconds 0.5] [--concurrency 8]. The server is a loopback one that
sleeps. The command's time includes starting Python and writing the folder.
"""

import argparse
import json
import math
import os
import subprocess
import sys
import tempfile
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

ANSWER = json.dumps({"choices": [{"message": {"role": "assistant", "content": "refund"}}]}).encode()


def slow_server(seconds: float, moments: list[float]) -> ThreadingHTTPServer:
    """It notes in `moments` when each request begins and ends."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            moments.append(time.monotonic())
            self.rfile.read(int(self.headers["Content-Length"]))
            time.sleep(seconds)
            self.send_response(200)
            self.send_header("Content-Length", str(len(ANSWER)))
            self.end_headers()
            self.wfile.write(ANSWER)
            moments.append(time.monotonic())

        def log_message(self, *args: object) -> None:
            pass

    class Server(ThreadingHTTPServer):
        request_queue_size = 128

    server = Server(("127.0.0.1", 0), Handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return server


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=400)
    parser.add_argument("--seconds", type=float, default=0.5, help="the server's time for one request")
    parser.add_argument("--concurrency", type=int, default=8)
    args = parser.parse_args()
    moments: list[float] = []
    server = slow_server(args.seconds, moments)
    own = math.ceil(args.rows / args.concurrency) * args.seconds
    with tempfile.TemporaryDirectory() as folder:
        texts = Path(folder, "texts.csv")
        texts.write_text("text\n" + "".join(f"Please refund my order number {row}\n" for row in range(args.rows)))
        command = [sys.executable, "-m", "hf_clsp", "vote", str(texts), "--classes", "refund,delivery"]
        command += ["--model", "slow", "--endpoint", f"http://127.0.0.1:{server.server_port}/v1"]
        command += ["--concurrency", str(args.concurrency), "--out", str(Path(folder, "out"))]
        environment = os.environ | {"HF_DATASETS_CACHE": folder, "OPENAI_API_KEY": ""}
        print(f"The server's own time: {own:.1f} s")
        for run in ("First run", "Again, from the cache"):
            moments.clear()
            start = time.monotonic()
            subprocess.run(command, env=environment, check=True, capture_output=True)
            whole, asking = time.monotonic() - start, max(moments, default=0) - min(moments, default=0)
            print(
                f"{run}: {len(moments) // 2:,} requests in {asking:.1f} s ({asking / own:.2f} times that); "
                f"the whole command {whole:.1f} s ({whole / own:.2f} times)"
            )


if __name__ == "__main__":
    main()
