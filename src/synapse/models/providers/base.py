"""What Synapse needs to know about a provider. The defaults describe a server with OpenAI's chat completions."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import httpx2
    from pydantic_ai.embeddings import EmbeddingModel
    from pydantic_ai.models import Model as SdkModel
    from pydantic_ai.settings import ModelSettings as SdkSettings

    from synapse.models.capabilities import Capabilities, ServerInfo
    from synapse.models.messages import Prompt
    from synapse.models.resolution import ModelConfig

#: Default limits on the tokens of one reply. Thinking counts against the limit.
PLAIN_REPLY_TOKENS, THINKING_REPLY_TOKENS = 8000, 32_000


class Provider:
    """A model API. Subclasses override what differs, and import their SDK only inside methods."""

    name: str
    title: str
    #: None if the server is asked which model it serves.
    default_model: str | None = None
    default_embedding_model = ""
    default_url: str | None = None
    key_variables: tuple[str, ...] = ()
    #: Variables that give this provider's URL, beside `LLM_API_BASE_URL`.
    url_variables: tuple[str, ...] = ()
    #: Whether it serves one vendor's models only.
    single_vendor = False
    #: The advice to give when a prompt is too long.
    more_context = "Set LLM_MODEL to a model with a larger context"
    #: Whether its API has a field that marks a tool's result as an error.
    marks_failed_results = False
    #: Whether its structured output refuses a schema whose root is not an object.
    needs_object_schema = False
    #: Whether it cuts a prompt that is too long instead of refusing it.
    truncates_prompts = False

    @property
    def key_variable(self) -> str | None:
        """The usual name of its key, if it needs one."""
        return self.key_variables[0] if self.key_variables else None

    @property
    def self_hosted(self) -> bool:
        """Whether the model runs on the user's own hardware, at no charge."""
        return not self.key_variables

    @property
    def needs_url(self) -> bool:
        """Whether it is a server of the user's own, so that `default_url` is only a guess."""
        return self.self_hosted and self.default_url is not None

    def api_root(self, url: str) -> str:
        """Return the URL that the SDK starts from, given one as a user writes it."""
        return f"{url.removesuffix('/v1')}/v1" if self.self_hosted else url

    def key_test(self, key: str) -> tuple[str, dict[str, str]]:
        """Return the path and headers of a free request that fails if the key is wrong."""
        return "/models", {"Authorization": f"Bearer {key}"}

    def missing_model(self, target: ModelConfig, listing: Any) -> str | None:
        """Return advice if the reply to `key_test` shows that the server lacks the model."""
        return None

    async def probe(self, target: ModelConfig, server: ServerInfo) -> Capabilities | None:
        """Ask the server what the model can do, if it has a way to say."""
        return None

    def sdk_model(self, target: ModelConfig, http: httpx2.AsyncClient) -> SdkModel:
        """Build the pydantic-ai model, with the SDK's own retries off."""
        from synapse.models.openai_compatible import chat_model

        return chat_model(target, http)

    def embedding_model(self, target: ModelConfig, http: httpx2.AsyncClient) -> EmbeddingModel:
        """Build the pydantic-ai embedding model."""
        from synapse.models.openai_compatible import embedding_model

        return embedding_model(target, http)

    def unsupported(self, target: ModelConfig, prompt: Prompt) -> set[str]:
        """Return the features (see `UnsupportedFeature`) that must be asked for in the prompt instead."""
        return {"prefill"}

    def default_max_tokens(self, thinks: bool, window: int | None) -> int | None:
        """Return the limit on a reply when LLM_MAX_TOKENS is unset. None leaves it to the server."""
        return THINKING_REPLY_TOKENS if thinks else PLAIN_REPLY_TOKENS

    def adjust(self, prompt: Prompt, free_tokens: int | None) -> Prompt:
        """Make any last change to a prompt. `free_tokens` estimates what is left of a self-hosted context."""
        return prompt

    def sdk_settings(self, prompt: Prompt) -> SdkSettings:
        """Return settings that override the usual ones for a request."""
        return {}

    def is_malformed_call(self, error: dict[str, Any]) -> bool:
        """Return whether an error says that the server could not use a tool call that the model wrote."""
        return False

    def rejected_call(self, error: dict[str, Any]) -> tuple[str, Any] | None:
        """Return the name and arguments of that call, if the error quotes it whole."""
        return None

    def upstream_error(self, error: dict[str, Any]) -> Any:
        """Return the error of the server behind this one, if the error wraps one."""
        return None

    def explain(
        self, target: ModelConfig, status: int | None, error: dict[str, Any], said: str
    ) -> str | None:
        """Return the message for an error whose status means something special with this provider."""
        return None
