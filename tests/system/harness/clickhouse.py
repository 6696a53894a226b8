"""A real ClickHouse server on loopback, with all its files in one folder."""

import http.client
import json
import re
import urllib.parse

from .programs import SOURCE, Process, tool
from .waiting import PATIENCE, wait_for

SQL = SOURCE / "contrib" / "clickhouse"
USER, PASSWORD = "shipper", "s3cret:with/signs"

USERS = f"""<yandex>
<profiles><default><background_pool_size>2</background_pool_size></default></profiles>
<quotas><default/></quotas>
<users>
  <default><password/><networks><ip>127.0.0.1</ip></networks>
    <profile>default</profile><quota>default</quota></default>
  <{USER}><password>{PASSWORD}</password><networks><ip>127.0.0.1</ip></networks>
    <profile>default</profile><quota>default</quota></{USER}>
</users>
</yandex>"""


class ClickHouse:
    """`shards` are the native ports of the cluster named dnsmoat."""

    def __init__(self, folder, port, native_port, shards=()):
        self.program = tool("clickhouse-server")
        self.folder = folder
        self.port = port
        self.url = f"http://127.0.0.1:{port}"
        self.process = None
        cluster = "".join(f"<shard><replica><host>127.0.0.1</host><port>{shard}</port></replica>"
                          "</shard>" for shard in shards or [native_port])
        (folder / "users.xml").write_text(USERS)
        (folder / "config.xml").write_text(f"""<yandex>
            <logger><level>warning</level><console>1</console></logger>
            <listen_host>127.0.0.1</listen_host>
            <http_port>{port}</http_port><tcp_port>{native_port}</tcp_port>
            <path>{folder}/data/</path><users_config>users.xml</users_config>
            <mark_cache_size>5368709120</mark_cache_size><timezone>UTC</timezone>
            <remote_servers><dnsmoat>{cluster}</dnsmoat></remote_servers>
            </yandex>""")

    def start(self):
        self.process = Process(self.program, f"--config-file={self.folder}/config.xml",
                               cwd=self.folder)

        def answers():
            assert self.process.running, self.process.output
            try:
                return self.run("SELECT 1")
            except OSError:
                return False
        wait_for(answers, "ClickHouse to start")
        return self

    def kill(self):
        if self.process is not None:
            self.process.popen.kill()
            self.process.close()
            self.process = None

    close = kill

    def run(self, statement, database="default"):
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=PATIENCE)
        settings = {"database": database, "default_format": "JSONEachRow",
                    "output_format_json_quote_64bit_integers": 0}
        try:
            connection.request("POST", "/?" + urllib.parse.urlencode(settings), statement)
            reply = connection.getresponse()
            text = reply.read().decode()
        finally:
            connection.close()
        assert reply.status == 200, text
        return [json.loads(line) for line in text.split("\n") if line]

    def load(self, name, database="default"):
        """Runs a file of contrib/clickhouse. Returns the rows of its last statement."""
        statements = re.sub(r"--.*", "", (SQL / name).read_text()).split(";")[:-1]
        return [self.run(statement, database) for statement in statements][-1]
