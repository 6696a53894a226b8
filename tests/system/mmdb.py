"""Writes small MaxMind DB files (format 2.0), so that tests need no real database."""

import ipaddress

UINT16, UINT32, UINT64 = 5, 6, 9


def _field(kind, size, payload=b""):
    assert size < 29, "longer fields need the format's extended sizes"
    head = [kind << 5 | size] if kind < 8 else [size, kind - 7]
    return bytes(head) + payload


def _encode(value):
    """Encodes text, a list, a dict, or a number given as (kind, value)."""
    if isinstance(value, str):
        return _field(2, len(value.encode()), value.encode())
    if isinstance(value, list):
        return _field(11, len(value), b"".join(map(_encode, value)))
    if isinstance(value, dict):
        return _field(7, len(value), b"".join(_encode(k) + _encode(v) for k, v in value.items()))
    kind, number = value
    size = (number.bit_length() + 7) // 8
    return _field(kind, size, number.to_bytes(size, "big"))


def _entry(facts):
    entry = {}
    if "asn" in facts:
        entry["autonomous_system_number"] = (UINT32, facts["asn"])
    if "country" in facts:
        entry["country"] = {"iso_code": facts["country"]}
    return _encode(entry)


def _bits(text):
    """The network's path through the tree, where IPv4 lives in ::/96."""
    network = ipaddress.ip_network(text)
    length = network.prefixlen + 128 - network.max_prefixlen
    return [int(bit) for bit in f"{int(network.network_address):0128b}"[:length]]


def _tree(networks):
    """Pairs of records: a node's number, an encoded entry, or None."""
    nodes = [[None, None]]
    for text in sorted(networks, key=lambda text: len(_bits(text))):
        *path, last = _bits(text)
        node = nodes[0]
        for bit in path:
            if not isinstance(node[bit], int):
                nodes.append([node[bit], node[bit]])
                node[bit] = len(nodes) - 1
            node = nodes[node[bit]]
        node[last] = _entry(networks[text])
    return nodes


def write_mmdb(path, networks):
    """`networks` is like {"192.0.2.0/24": {"asn": 64500, "country": "GB"}}, and may nest."""
    nodes = _tree(networks)
    tree = bytearray()
    data = bytearray(16)
    for record in (record for node in nodes for record in node):
        number = len(nodes) if record is None else record
        if isinstance(record, bytes):
            number = len(nodes) + len(data)
            data += record
        tree += number.to_bytes(4, "big")
    metadata = {
        "binary_format_major_version": (UINT16, 2),
        "binary_format_minor_version": (UINT16, 0),
        "build_epoch": (UINT64, 1),
        "database_type": "dnsmoat-test",
        "description": {"en": "Made by a test"},
        "ip_version": (UINT16, 6),
        "languages": ["en"],
        "node_count": (UINT32, len(nodes)),
        "record_size": (UINT16, 32),
    }
    with open(path, "wb") as file:
        file.write(tree + data + b"\xab\xcd\xefMaxMind.com" + _encode(metadata))
