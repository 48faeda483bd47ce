"""A small cartridge whose world a test can change, and functions written against it."""

from synapse import BadArguments, Cartridge, Unavailable

STOCK = '''
def stock_of(item: str) -> str:
    """How many of an item are in stock."""
    return f"{count(item=item)} {item}"
'''

TOP = '''
def top_items(n: int = 5) -> str:
    """The best-stocked items."""
    return ", ".join(items()[:n])
'''

RESTOCK = '''
def restock(item: str) -> str:
    """Orders more of an item."""
    order(item=item)
    return f"ordered {item}"
'''


class Shop:
    def __init__(self):
        self.stock = {"apples": 731, "pears": 12, "plums": 3, "figs": 2, "kiwis": 1, "limes": 0}
        self.orders = []
        self.reads = 0
        self.down = False
        self.cartridge = cartridge = Cartridge("shop")

        @cartridge.tool(effect="read", role="requester")
        def count(item: str) -> int:
            """How many of an item there are."""
            self.reads += 1
            if self.down:
                raise Unavailable("The shop is down.")
            if item not in self.stock:
                raise BadArguments(f"No {item} here.")
            return self.stock[item]

        @cartridge.tool(effect="read", role="requester")
        def items() -> list[str]:
            """Item names, best-stocked first."""
            return sorted(self.stock, key=lambda name: -self.stock[name])

        @cartridge.tool(effect="write", role="moderator")
        def order(item: str) -> str:
            """Orders an item."""
            self.orders.append(item)
            return "ordered"

        @cartridge.tool(effect="destructive")
        def discard(item: str) -> None:
            """Throws an item's stock away."""
            del self.stock[item]
