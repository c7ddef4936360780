"""Translation on Ray. It needs the ray extra."""

from tolka.cluster.actor import SharedModel, TranslateBatch, share

__all__ = ["SharedModel", "TranslateBatch", "share"]
