"""Act as an editor for the server whose command line is given, and print what it answers."""

import json
import subprocess
import sys

URI = "file:///graph.mlir"
TEXT = """\
func.func @f(%x: tensor<3xf32>) -> tensor<3xf32> {
  %y = graph.softsign %x : tensor<3xf32> -> tensor<3xf32>
  %z = graph.add %y, %x : tensor<3xf32>, tensor<3xf32> -> tensor<3xf32>
  return %z : tensor<3xf32>
}
"""
server = subprocess.Popen(sys.argv[1:], stdin=subprocess.PIPE, stdout=subprocess.PIPE)


def send(method, params, **more):
    body = json.dumps({"jsonrpc": "2.0", "method": method, "params": params, **more}).encode()
    server.stdin.write(b"Content-Length: %d\r\n\r\n%s" % (len(body), body))
    server.stdin.flush()


def receive():
    length = int(server.stdout.readline().split(b":")[1])
    server.stdout.readline()
    return json.loads(server.stdout.read(length))


def ask(method, params):
    send(method, params, id=1)
    return receive()["result"]


def at(line, character):
    return {"textDocument": {"uri": URI}, "position": {"line": line, "character": character}}


def print_diagnostics():
    found = receive()["params"]["diagnostics"]
    print("diagnostics:", [(each["range"]["start"]["line"], each["message"]) for each in found])
    return found


def edit(text):
    send("textDocument/didChange", {"textDocument": document, "contentChanges": [{"text": text}]})
    print_diagnostics()


ask("initialize", {"processId": None, "rootUri": None, "capabilities": {}})
document = {"uri": URI, "languageId": "mlir", "version": 1}
send("textDocument/didOpen", {"textDocument": {**document, "text": TEXT}})
if not print_diagnostics():
    print("definition:", ask("textDocument/definition", at(2, 18))[0]["range"]["start"])
    print("hover:", repr(ask("textDocument/hover", at(2, 18))["contents"]["value"]))
    edit(TEXT.replace("xf32>\n  return %z", "xf16>\n  return %y"))
    edit(TEXT.replace("graph.add", "graph. "))
    items = ask("textDocument/completion", at(2, 13))["items"]
    print("completion:", *sorted(item["label"] for item in items))
ask("shutdown", None)
send("exit", None)
sys.exit(server.wait())
