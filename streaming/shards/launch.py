"""Starts the shards on Spark's executors.

Spark ties a partition to no executor and no Python worker. So the state is in processes of its own, which
any task can reach by their addresses. Each is in its executor's process group, and ends with that.
"""

import os
import pickle
import socket
import subprocess
import sys
from functools import partial

from pyspark.sql import SparkSession

from hitparade.config.model import Deployment
from hitparade.runtime.spark.slots import is_local
from hitparade.streaming.shards.wire import Directory, ShardAddress, ShardLostError, Shards, new_credentials

# The allocator would give each large array back to the system, and fault its pages in again for the next.
# Those above the threshold are mostly state. Among the others, they would leave holes as they grow.
_ENVIRONMENT = {
    "MALLOC_ARENA_MAX": "1",
    "MALLOC_MMAP_THRESHOLD_": str(16 << 20),
    "MALLOC_TRIM_THRESHOLD_": str(128 << 20),
    "ARROW_DEFAULT_MEMORY_POOL": "system",
    "OPENBLAS_NUM_THREADS": "1",
}


def start_shards(spark: SparkSession, deployment: Deployment) -> Shards:
    """Starts the shards, and returns the connections to them. They end when those are closed."""
    context = spark.sparkContext
    credentials = new_credentials()
    count = deployment.stream.shards or context.defaultParallelism
    driver = "127.0.0.1" if is_local(spark) else str(context.getConf().get("spark.driver.host"))
    addresses = context.parallelize(range(count), count).map(partial(_start, driver, credentials)).collect()
    shards = Shards(Directory(addresses, credentials))
    try:
        for number in range(count):
            shards.call(number, "open", deployment, number, shards.directory)
    except BaseException:
        shards.close()
        raise
    return shards


def _start(driver: str, credentials: bytes, _number: int) -> ShardAddress:
    """Starts one shard, which listens only on the address by which this machine reaches the driver."""
    family, *_, address = socket.getaddrinfo(driver, 9, type=socket.SOCK_DGRAM)[0]
    with socket.socket(family, socket.SOCK_DGRAM) as route:
        route.connect(address)  # This sends nothing.
        host = route.getsockname()[0]
    process = subprocess.Popen(
        [sys.executable, "-m", "hitparade.streaming.shards.server"],
        env=os.environ | _ENVIRONMENT | {"PYTHONPATH": os.pathsep.join(sys.path)},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
    )
    assert process.stdin
    assert process.stdout
    with process.stdin as settings:
        pickle.dump((host, credentials), settings)
    with process.stdout as output:
        if not (port := output.readline()):
            raise ShardLostError("it did not start; the executor's log says why")
    return host, int(port)
