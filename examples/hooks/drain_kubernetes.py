# A drain hook for Kubernetes nodes that are named after their VMs. docs/rollouts.md describes the events.
import json, subprocess
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

class Hook(BaseHTTPRequestHandler):
    def do_POST(self):
        call = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        verb = ["drain", "--ignore-daemonsets", "--delete-emptydir-data", "--timeout=8s"] if call["event"] == "drain" else ["uncordon"]
        done = subprocess.run(["kubectl", *verb, "--", call["vm"]]).returncode == 0
        self.send_response(204 if done else 202)
        self.end_headers()

ThreadingHTTPServer(("127.0.0.1", 9090), Hook).serve_forever()
