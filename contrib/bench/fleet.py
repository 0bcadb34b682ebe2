"""A fleet on three NATS servers with TLS and identities, from the config that ships."""

import contextlib
import itertools
import json
import pathlib
import shutil
import time
from collections.abc import Callable, Iterator

from lab import LOAD_CORE, Failure, Lab, Sample, Samples, await_port, on_cores, output_of, running
from proxies import Postern, Route

CONFIG = pathlib.Path(__file__).resolve().parents[1] / "nats/cluster.conf"
NODES, EVENTS, LISTED_NAMES = 250, 500_000, 1000
NUMBERS = itertools.count(1)


def wait_until(is_done: Callable[[], bool], what: str) -> None:
    deadline = time.monotonic() + 120
    while not is_done():
        if time.monotonic() > deadline:
            raise Failure(f"{what} took over two minutes")
        time.sleep(0.02)


class Fleet:
    """It runs until the stack is closed."""

    def __init__(self, lab: Lab, stack: contextlib.ExitStack) -> None:
        number = next(NUMBERS)
        self.lab, self.stack, self.folder = lab, stack, lab.folder / f"fleet-{number}"
        self.admin = self.folder / "admin"
        addresses = [f"127.1.{number}.{each}" for each in (1, 2, 3)]
        accounts = self.ask(self.admin, "fleet", "accounts")
        for address in addresses:
            self.start_server(address, addresses, accounts)
        self.ask(self.admin, "fleet", "init", "--ca", str(lab.public_ca),
                 ",".join(f"tls://{address}:4222" for address in addresses))
        self.await_link(self.start_link(self.admin), "serving the fleet")

    def start_server(self, address: str, addresses: list[str], accounts: bytes) -> None:
        lab, folder = self.lab, self.folder / address
        identity = lab.certify(address, "-CA", str(lab.ca), "-addext", "basicConstraints=CA:FALSE",
                               "-addext", f"subjectAltName=IP:{address}").read_bytes()
        for name in "server.crt", "server.key", "route.crt", "route.key":
            lab.write(folder / name, identity)
        lab.write(folder / "route-ca.crt", lab.public_ca.read_bytes())
        lab.write(folder / "accounts.conf", accounts)
        text = CONFIG.read_text()
        for old, new in [("/etc/nats", str(folder)), ("/var/lib/nats", str(folder)),
                         ("port: ", f"listen: {address}:"),
                         *((f"nats-{n}.example.com", each) for n, each in enumerate(addresses, 1)),
                         ("nats-1", f"nats-{addresses.index(address) + 1}")]:
            text = text.replace(old, new)
        process = self.stack.enter_context(
            running(["nats-server", "-c", lab.write(folder / "nats.conf", text)], folder / "log"))
        await_port(address, 4222, process, folder / "log")

    def words(self, state: pathlib.Path, *words: str) -> list[str]:
        return [str(self.lab.postern), "--config", "/dev/null", "--state-dir", str(state), *words]

    def ask(self, state: pathlib.Path, *words: str, given: bytes = b"") -> bytes:
        return output_of(self.words(state, *words), given)

    def join(self, name: str, state: pathlib.Path) -> None:
        self.ask(state, "fleet", "join", given=self.ask(self.admin, "fleet", "invite", name))

    def start_link(self, state: pathlib.Path) -> pathlib.Path:
        log = self.folder / f"{state.name}.log"
        self.stack.enter_context(running(self.words(state, "fleet", "link"), log))
        return log

    @staticmethod
    def await_link(log: pathlib.Path, words: str) -> None:
        wait_until(lambda: words in log.read_text(), f"waiting for \"{words}\" in {log}")

    def lag(self, name: str) -> int | None:
        nodes = map(json.loads, self.ask(self.admin, "fleet", "status", "--json").splitlines())
        return next((int(node["lag"]) for node in nodes
                     if node["node"] == name and node["connected"]), None)

    def count_events(self, *filters: str) -> int:
        return int(json.loads(
            self.ask(self.admin, "audit", "stats", "--fleet", "--json", *filters))["events"])


def measure_shipping(lab: Lab) -> Samples:
    """From the start of a link that has a backlog until the fleet's log has all of it."""
    def turn() -> Sample:
        with contextlib.ExitStack() as stack:
            fleet = Fleet(lab, stack)
            state = fleet.folder / "node"
            output_of([lab.build / "contrib/bench/audit_fill", state, EVENTS])
            fleet.join("node", state)
            start = time.perf_counter()
            fleet.start_link(state)
            wait_until(lambda: fleet.lag("node") == 0, "shipping")
            seconds = time.perf_counter() - start
            if fleet.count_events("--node", "node") != EVENTS:
                raise Failure("the fleet's log does not have each event once")
            fleet.ask(fleet.admin, "audit", "verify", "--fleet")
        shutil.rmtree(fleet.folder)
        return {"cost": 1e6 * seconds / EVENTS, "rate": EVENTS / seconds}
    return lab.take_turns({"postern": turn}, min(lab.rounds, 3))


def measure_publishing(lab: Lab) -> Samples:
    """From the start of `fleet publish` until every node has checked and stored the policy."""
    with contextlib.closing(contextlib.ExitStack()) as stack:
        fleet = Fleet(lab, stack)
        logs = []
        for name in (f"node-{number}" for number in range(NODES)):
            fleet.join(name, fleet.folder / name)
            logs.append(fleet.start_link(fleet.folder / name))
        for log in logs:
            fleet.await_link(log, "in step")
        lab.write(fleet.folder / "bad.txt",
                  "".join(f"host{number}.example\n" for number in range(LISTED_NAMES)))
        policy = lab.write(fleet.folder / "policy.yaml",
                           "lists: {bad: {file: bad.txt}}\nnetwork: {deny: [{list: bad}]}\n")

        def turn() -> Sample:
            start = time.perf_counter()
            result = fleet.ask(fleet.admin, "fleet", "publish", "--json", str(policy))
            version = json.loads(result)["policy"]
            for log in logs:
                fleet.await_link(log, f"policy {version} is in force")
            return {"cost": 1000 * (time.perf_counter() - start)}
        return lab.take_turns({"postern": turn})


class Linked(Postern):
    """A node. The rest of its fleet shares the cores of the load, and its link is not counted."""

    @contextlib.contextmanager
    def serving(self, lab: Lab, route: Route) -> Iterator[None]:
        with contextlib.ExitStack() as stack:
            with on_cores(LOAD_CORE):
                self.fleet = Fleet(lab, stack)
                self.state = self.fleet.folder / "node"
                self.fleet.join("node", self.state)
                self.fleet.await_link(self.fleet.start_link(self.state), "in step")
            with super().serving(lab, route):
                yield

    def check_log(self, exchanges: int, connections: int) -> None:
        super().check_log(exchanges, connections)
        count = self.count_events()
        wait_until(lambda: count == self.fleet.count_events("--decision", "allow", "--host",
                                                            self.route.host.name), "shipping")
