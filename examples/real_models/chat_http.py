"""Puts the SavedModel of chat_serve.py behind HTTP on this machine, for OpenAI's clients to call.

It needs only TensorFlow and tensorflow-text.
"""

import argparse
from http.server import BaseHTTPRequestHandler, HTTPServer

import tensorflow as tf
import tensorflow_text  # noqa: F401 (registers its ops)


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        if self.path != "/v1/chat/completions":
            return self.send_error(404)
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        result = model.signatures["serving_default"](body=tf.constant([body]))
        self.send_response(int(result["status"][0]))
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(result["response"][0].numpy())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Serves an exported chat model.")
    parser.add_argument("folder")
    parser.add_argument("--port", type=int, default=8000)
    arguments = parser.parse_args()
    model, server = (
        tf.saved_model.load(arguments.folder),
        HTTPServer(("127.0.0.1", arguments.port), Handler),
    )
    print(f"Serving at http://127.0.0.1:{server.server_port}/v1", flush=True)
    server.serve_forever()
