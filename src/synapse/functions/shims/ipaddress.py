"""Addresses and networks. The parsing runs on the host."""

AddressValueError = NetmaskValueError = ValueError


class _Parsed:
    def _fill(self, function, *given):
        for name, value in _cpython("ipaddress._fields", function, *given).items():
            setattr(self, name, value)

    def __str__(self):
        return self.compressed

    def __eq__(self, other):
        return self._order == getattr(other, "_order", None)

    def __hash__(self):
        return hash(self._order)


class _Address(_Parsed):
    def __init__(self, function, address):
        self._fill(function, address if isinstance(address, int) else str(address))

    def __int__(self):
        return self._order[1]


def _add(left, right):
    if not isinstance(left, _Address):
        return left + right
    return _Address(f"IPv{left.version}Address", int(left) + right)


def _subtract(left, right):
    return _add(left, -right) if isinstance(left, _Address) else left - right


class _Network(_Parsed):
    def __init__(self, function, address, strict):
        self._fill(function, str(address), strict)
        self.network_address = ip_address(self.network_address)
        self.broadcast_address = ip_address(self.broadcast_address)
        self.netmask = ip_address(self.netmask)

    def __contains__(self, address):
        version, number = address._order[0], address._order[1]
        inside = 0 <= number - self._order[1] < self.num_addresses
        return isinstance(address, _Address) and version == self.version and inside

    def hosts(self):
        steps = range(self.num_addresses)
        if self.num_addresses > 2:
            steps = steps[1:-1] if self.version == 4 else steps[1:]
        return iter([_add(self.network_address, step) for step in steps])

    def overlaps(self, other):
        return self.network_address in other or other.network_address in self

    def subnet_of(self, other):
        return self.network_address in other and self.broadcast_address in other


def ip_address(address):
    return _Address("ip_address", address)


def IPv4Address(address):
    return _Address("IPv4Address", address)


def IPv6Address(address):
    return _Address("IPv6Address", address)


def ip_network(address, strict=True):
    return _Network("ip_network", address, strict)


def IPv4Network(address, strict=True):
    return _Network("IPv4Network", address, strict)


def IPv6Network(address, strict=True):
    return _Network("IPv6Network", address, strict)
