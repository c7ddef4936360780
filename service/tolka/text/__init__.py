"""Text ⇄ sentences, for every model and interface.

A passage (inline) has its protected spans masked (protect, masked) and is split into sentences (segments). Each
becomes a prompt, whose answer is checked (checks), repaired (sentences) and given its tags back (placement).
"""
