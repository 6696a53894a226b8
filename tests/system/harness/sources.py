"""Reading a source that a test has made."""

import itertools

from .programs import dnsmoat_log, json_lines


class Sources:
    def __init__(self, folder):
        self._paths = (folder / f"source{number}" for number in itertools.count())
        self.said = ""

    def write(self, content):
        path = next(self._paths)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    def rows(self, content, *options, status=0, **more):
        """`content` may also be a path. Standard error is left in `said`."""
        path = self.write(content) if isinstance(content, (bytes, str)) else content
        result = dnsmoat_log("export", "--json", path, *options, status=status,
                             env={"TZ": "UTC"}, **more)
        self.said = result.stderr
        return json_lines(result)

    def column(self, field, content, *options, **more):
        return [row[field] for row in self.rows(content, *options, **more)]

    def fields(self, fields, content, *options, **more):
        return [tuple(row[field] for field in fields.split())
                for row in self.rows(content, *options, **more)]
