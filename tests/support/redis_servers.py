"""Redis servers of a test's own, on loopback."""

import socket
import subprocess
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace

import trustme
from redis import Redis, RedisError

from hitparade.runtime.downloads.programs import redis_server
from support.site import wait_for

PASSWORD = "s3cret-word"


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


class RedisServer:
    """With `certificates`, a folder, it takes only TLS and a password."""

    def __init__(self, folder, *settings, certificates=None, host="127.0.0.1", command=None):
        self.command = command or [redis_server()]
        self.port = free_port()
        self.folder = folder / f"redis-{self.port}"
        self.folder.mkdir()
        self.settings = [f"bind {host}", 'save ""', "repl-diskless-sync-delay 0", *settings]
        if host != "127.0.0.1":  # It is on a test's private network.
            self.settings.append("protected-mode no")
        if certificates:
            self.url = f"rediss://:{PASSWORD}@127.0.0.1:{self.port}?ssl_ca_certs={certificates}/ca.pem"
            self.settings += [
                *("port 0", f"tls-port {self.port}", "tls-auth-clients no"),
                *("tls-cluster yes", "tls-replication yes"),
                *(f"requirepass {PASSWORD}", f"masterauth {PASSWORD}"),
                *(f"tls-cert-file {certificates}/server.pem", f"tls-key-file {certificates}/server.pem"),
                f"tls-ca-cert-file {certificates}/ca.pem",
            ]
        else:
            self.url = f"redis://{host}:{self.port}"
            self.settings.append(f"port {self.port}")
        self.client = Redis.from_url(self.url, decode_responses=True)

    def start(self):
        (self.folder / "redis.conf").write_text("\n".join(self.settings))
        self.process = subprocess.Popen(
            [self.command[0], "redis.conf", *self.command[1:]], cwd=self.folder, stdout=subprocess.DEVNULL
        )
        wait_for(self._answers, "Redis")
        return self

    def stop(self):
        self.process.kill()
        self.process.wait()

    def _answers(self):
        assert self.process.poll() is None, "Redis did not start"
        with suppress(RedisError):
            return self.client.ping()

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.stop()


@contextmanager
def own_redis(site, monkeypatch, *settings, **options):
    """The site and its commands use this server in place of the shared one."""
    with RedisServer(site.folder, *settings, **options) as server:
        monkeypatch.setenv("HITPARADE_REDIS_URL", server.url)
        site.home = replace(site.home, own_redis=server.url)
        yield server


def make_certificates(folder):
    authority = trustme.CA()
    authority.cert_pem.write_to_path(folder / "ca.pem")
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(folder / "server.pem")
    return folder


@contextmanager
def redis_cluster(folder, certificates=None, host="127.0.0.1", has_replicas=False):
    """Yields three primaries, and after them any replicas."""
    with ExitStack() as stack:
        buses = [free_port() for _ in range(6 if has_replicas else 3)]
        settings = ("cluster-enabled yes", "cluster-node-timeout 2000", "cluster-replica-validity-factor 0")
        nodes = [
            stack.enter_context(
                RedisServer(folder, *settings, f"cluster-port {bus}", certificates=certificates, host=host)
            )
            for bus in buses
        ]
        for node, slots in zip(nodes, [(0, 5460), (5461, 10922), (10923, 16383)], strict=False):
            node.client.execute_command("CLUSTER", "ADDSLOTSRANGE", *slots)
        for node in nodes:
            node.client.execute_command("CLUSTER", "MEET", host, nodes[0].port, buses[0])
        wait_for(
            lambda: all("cluster_state:ok" in n.client.execute_command("CLUSTER", "INFO") for n in nodes),
            "the Cluster",
        )
        for replica, primary in zip(nodes[3:], nodes, strict=False):
            replica.client.execute_command("CLUSTER", "REPLICATE", node_id(primary))
            wait_for(lambda replica=replica: is_replicating(replica), "a replica")
        yield nodes


def node_id(node):
    return node.client.execute_command("CLUSTER", "MYID")


def is_replicating(server):
    return server.client.info("replication").get("master_link_status") == "up"
