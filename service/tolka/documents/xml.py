"""Reading XML without fetching or expanding anything, and building it from items."""

import re
from typing import Any

from lxml import etree

from tolka.errors import InputError

Element = etree._Element

_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


def parse(data: bytes, encoding: str | None = None) -> Element:
    """libxml2 refuses elements that nest more than 256 deep."""
    try:
        root = etree.fromstring(data, etree.XMLParser(resolve_entities=False, no_network=True, encoding=encoding))
    except etree.XMLSyntaxError as error:
        advice = "; name its encoding with --encoding" if "ncoding" in error.msg else ""
        raise InputError(f"its XML is not valid: {error.msg}{advice}") from None
    except LookupError:
        raise InputError(f"Unknown encoding {encoding!r}") from None
    declared: Any = root.getroottree().docinfo.internalDTD
    if (declared is not None and declared.entities()) or next(root.iter(etree.Entity), None) is not None:
        raise InputError("it uses XML entities of its own, which are not read")
    return root


def serialized(root: Element) -> bytes:
    return bytes(etree.tostring(root.getroottree(), encoding="utf-8", xml_declaration=True))


def name(element: Element) -> str:
    """Without its namespace. Comments and processing instructions have none."""
    return element.tag.rpartition("}")[2] if isinstance(element.tag, str) else ""


def append_text(parent: Element, text: str) -> None:
    text = _NOT_XML.sub("", text)
    if (last := next(reversed(parent), None)) is not None:
        last.tail = (last.tail or "") + text
    else:
        parent.text = (parent.text or "") + text
