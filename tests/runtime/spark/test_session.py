from concurrent.futures import ThreadPoolExecutor

import pyspark
import pytest
from py4j.clientserver import ClientServerConnection


def test_ctrl_c_during_a_call_to_the_jvm_logs_no_stack_trace(spark, monkeypatch, caplog):
    send = ClientServerConnection.send_command

    def interrupt_once_marked(connection, command):
        if "interrupt.here" in command:
            raise KeyboardInterrupt
        return send(connection, command)

    monkeypatch.setattr(ClientServerConnection, "send_command", interrupt_once_marked)
    # In a thread of its own, since Py4J closes the interrupted thread's connection.
    with ThreadPoolExecutor(1) as pool, pytest.raises(KeyboardInterrupt):
        pool.submit(spark.conf.get, "interrupt.here").result()
    assert caplog.text == ""


def test_workers_import_the_installed_pyspark_and_not_its_archive(spark):
    on_worker = spark.sparkContext.parallelize([0], 1).map(lambda _: __import__("pyspark").__file__)
    assert on_worker.collect() == [pyspark.__file__]
