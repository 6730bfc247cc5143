"""RFC 3161 timestamps, from an authority on loopback that `openssl ts` plays."""

import shutil
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

pytestmark = pytest.mark.skipif(not shutil.which("openssl"), reason="needs openssl")

CONFIGURATION = """
[tsa]
default_tsa = authority
[authority]
serial = serial
signer_cert = authority.pem
signer_key = authority.secret
signer_digest = sha256
default_policy = 1.2.3.4
digests = sha256
ess_cert_id_alg = sha256
"""


def openssl(folder, words, given=None):
    return subprocess.run(["openssl", *words.split()], cwd=folder, input=given, capture_output=True, check=True).stdout


@pytest.fixture
def authority(here, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    for name in ("authority", "stranger"):
        openssl(
            here.folder,
            f"req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN={name} -keyout {name}.secret "
            f"-out {name}.pem -addext extendedKeyUsage=critical,timeStamping",
        )
    (here.folder / "tsa.cnf").write_text(CONFIGURATION)

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            query = self.rfile.read(int(self.headers["Content-Length"]))
            if self.path == "/other":
                query = openssl(here.folder, "ts -query -data tsa.cnf -sha256 -cert")
            (here.folder / "query").write_bytes(query)
            reply = (
                b"nonsense"
                if self.path == "/broken"
                else openssl(here.folder, "ts -reply -config tsa.cnf -queryfile query")
            )
            self.send_response(200)
            self.end_headers()
            self.wfile.write(reply)

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        here.ask("register", here.write())
        here.ask("design", "trial")
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def test_a_timestamp_is_recorded_verified_and_reported(here, authority):
    (stamp,) = here.ask("freeze", "trial", "--timestamp", authority)["receipt"]["timestamps"]
    here.ask("run", "trial.yaml")
    assert f"timestamped {stamp['time'][:10]}" in (here.folder / "trial.html").read_text()
    assert "not checked for its signer" in str(here.ask("verify", "trial")["findings"])
    assert "signed by that authority" in str(
        here.ask("verify", "trial", "--authority-cert", "authority.pem")["findings"]
    )
    assert "does not vouch" in here.ask("verify", "trial", "--authority-cert", "stranger.pem", expect=4).message
    assert "outcomes are open" in here.ask("freeze", "trial", "--timestamp", authority + "/late", expect=3).message


@pytest.mark.parametrize("path", ["/broken", "/other"])
def test_a_bad_answer_leaves_the_freeze_and_can_be_retried(here, authority, path):
    assert "is frozen, but" in here.ask("freeze", "trial", "--timestamp", authority + path, expect=2).message
    assert "timestamps" not in here.ask("status", "trial")["receipt"]
    assert here.ask("freeze", "trial", "--timestamp", authority)["receipt"]["timestamps"]
