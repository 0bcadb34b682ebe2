"""Real clients against nginx and git, with only the usual variables set."""

import random
import shutil

import pytest

from product import SECRET, pick
from site_server import git

PYTHON = "import sys, urllib.request; print(urllib.request.urlopen(sys.argv[1]).read().decode())"
# Node 20 reads no proxy variable by itself.
NODE = """
const url = new URL(process.argv[1]), proxy = new URL(process.env.https_proxy);
const path = `${url.hostname}:443`;
require("http").request({host: proxy.hostname, port: proxy.port, method: "CONNECT", path})
  .on("connect", (_, socket) => require("https").get(url, {socket, agent: false},
                                                     reply => reply.pipe(process.stdout))).end();
"""
CLIENTS = {
    "curl": ["curl", "-sSf"],
    "python": ["/usr/bin/python3", "-c", PYTHON],
    "node": [shutil.which("node"), "-e", NODE],
}


def variables(postern, roots):
    names = "SSL_CERT_FILE", "CURL_CA_BUNDLE", "GIT_SSL_CAINFO", "NODE_EXTRA_CA_CERTS"
    return {"http_proxy": postern.proxy, "https_proxy": postern.proxy,
            **dict.fromkeys(names, str(roots))}


@pytest.mark.parametrize("client", CLIENTS)
def test_a_client_gets_a_page_through_a_tunnel(postern, site, public_ca, client):
    env = variables(postern.serve(), public_ca.path)
    assert postern.execute(*CLIENTS[client], site.https(), env=env).stdout.strip() == "a page"
    assert pick(postern.audit(), "method", "host") == [("CONNECT", site.name)]


@pytest.mark.parametrize("client", CLIENTS)
def test_a_client_uses_a_token_that_it_never_has(postern, site, client):
    env = variables(postern.serve(credentials=[postern.credential(site)]), postern.ca)
    done = postern.execute(*CLIENTS[client], site.https("/private"), env=env)
    assert done.stdout.strip() == "welcome"


@pytest.mark.parametrize("client", ["curl", "python"])
def test_a_client_gets_a_plain_page(postern, site, client):
    env = variables(postern.serve(), postern.ca)
    assert postern.execute(*CLIENTS[client], site.http(), env=env).stdout.strip() == "a page"
    assert pick(postern.audit(), "path") == ["/page"]


def test_git_clones_through_a_tunnel(postern, site, public_ca, home):
    env = variables(postern.serve(), public_ca.path)
    postern.execute("git", "clone", site.https("/open.git"), env=env)
    assert (home / "open/page").read_text() == "a page"


def test_git_clones_and_pushes_with_an_added_credential(postern, site, home):
    postern.serve(credentials=[postern.credential(site, prefix=None, basic_user="x-access-token")])
    env, clone = variables(postern, postern.ca), home / "secret"
    postern.execute("git", "clone", site.https("/secret.git"), env=env)
    (clone / "large").write_bytes(random.Random(3).randbytes(3_000_000))
    git(clone, "add", "large")
    git(clone, "commit", "-m", "Add a large file")
    postern.execute("git", "push", env=env, cwd=clone)
    assert git(site.folder / "secret.git", "rev-parse", "main") == git(clone, "rev-parse", "HEAD")
    assert SECRET not in (clone / ".git/config").read_text()
