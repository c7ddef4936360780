"""How clients share anything that is limited."""

from collections.abc import Mapping

NEWCOMER = "\0"  # A client that holds nothing.


def admits(held: Mapping[str, int], client: str, amount: int, limit: int) -> bool:
    """Whether `client` may take `amount` more, given what each client holds.

    Anyone may until the limit is reached, so one client alone can use it all. Past it there is a reserve of the same
    size, of which a client may hold as much as it leaves free: half for the second client, a quarter for the third.
    """
    total = sum(min(each, limit) for each in held.values())
    return total < limit or held.get(client, 0) + 2 * amount - 1 <= 2 * limit - total
