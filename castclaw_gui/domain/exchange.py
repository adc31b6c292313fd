"""A recorded call to the language model."""

from castclaw_gui.system.value import Value


class LLMExchange(Value):
    """The prompt and the reply of one language model call, as recorded."""

    model: str
    digest: str
    prompt: str
    reply: str
    probability: float = 0.0
    """The model's probability of its reply. Only projects of earlier releases have one."""
