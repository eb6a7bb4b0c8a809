"""Stands in for the dashboard, with one small library, so that a launch takes seconds."""

import sys
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer

import library


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.end_headers()
        self.wfile.write(f"metadid with library {library.VERSION}".encode())

    def log_message(self, *_):
        pass


flags = dict(flag.split("=") for flag in sys.argv[1:])
if "--no-such-flag" in flags:
    sys.exit("No such flag.")
ThreadingTCPServer.allow_reuse_address = True
ThreadingTCPServer((flags["--server.address"], int(flags["--server.port"])), Handler).serve_forever()
