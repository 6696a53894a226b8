"""Names and records that many tests share."""

import hashlib

ZONE_HEAD = "$TTL 300\n@ SOA ns root 1 3600 600 86400 60\n@ NS ns.invalid.\n"
ZONE = "$ORIGIN corp.test.\n" + ZONE_HEAD + """\
git       A     10.0.0.1
git       AAAA  fd00::1
only4     A     10.0.0.4
db.east   A     10.0.0.5
www       CNAME git
$GENERATE 1-60 sixty A 10.1.0.$
$GENERATE 1-200 crowd A 10.2.0.$
"""
GIT = ["10.0.0.1"]

# From the ranges for documentation.
OUTSIDE = "192.0.2.10"
OUTSIDE6 = "2001:db8::10"


def noise(seed, length=56):
    """A label that looks like encoded data, and is the same on every run."""
    return hashlib.sha256(str(seed).encode()).hexdigest()[:length]


def long_chain(name, address):
    """Records that lead from the name to the address through more than 512 bytes of aliases."""
    names = [name] + [f"{noise(step)}.{noise(-step)}.cdn.test" for step in range(1, 7)]
    return [f"{alias} CNAME {target}." for alias, target in zip(names, names[1:])] + \
        [f"{names[-1]} A {address}"]
