"""Resolves settings and a model's name to a provider, a URL and a key."""

from __future__ import annotations

from dataclasses import dataclass, field
from urllib.parse import urlsplit

from synapse.errors import ConfigError, NoModel
from synapse.models.providers import PROVIDERS, Provider, provider_named, provider_of
from synapse.models.settings import ModelSettings
from synapse.settings import Settings

_KEY, _URL = "LLM_API_KEY", "LLM_API_BASE_URL"


@dataclass(frozen=True)
class ModelConfig:
    """A model and how to reach it. An empty `model` is whichever one the server has."""

    provider: Provider
    model: str
    key: str | None = field(default=None, repr=False)
    #: Set when the user gave a URL.
    base_url: str | None = None
    key_variable: str = _KEY
    url_variable: str = _URL

    @property
    def url(self) -> str:
        """The URL that the provider's SDK starts from."""
        url = (self.base_url or self.provider.default_url or "").rstrip("/").removesuffix("/chat/completions")
        return self.provider.api_root(url)

    @property
    def where(self) -> str:
        """The server's name for error messages, without any password or query in its URL."""
        if not self.base_url or self.provider.name == "local":
            return f"{self.provider.title} at {self.url}" if self.provider.needs_url else self.provider.title
        parts = urlsplit(self.base_url)
        title = "The model server" if self.provider.name == "openai" else self.provider.title
        return f"{title} at {parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}"

    @property
    def is_own(self) -> bool:
        """Whether the user runs the server, or gave its URL."""
        return bool(self.base_url) or self.provider.self_hosted

    @property
    def lacks_key(self) -> bool:
        return not (self.key or self.is_own)

    def check(self) -> None:
        """Raise if the key is missing or malformed, or the URL is invalid."""
        if self.lacks_key:
            raise NoModel(
                f"{self.model} needs a key for {self.provider.title}. Set {self.provider.key_variable}, "
                "or name another provider in LLM_PROVIDER."
            )
        if self.key and not (self.key.isascii() and self.key.isprintable()):
            raise ConfigError(
                f"{self.key_variable} has characters that no key has. Paste it again, unquoted."
            )
        if self.base_url and not _is_url(self.base_url):
            raise ConfigError(f"{self.url_variable} must be a URL such as http://localhost:8000/v1.")


def _is_url(text: str) -> bool:
    try:
        parts = urlsplit(text)
        return parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:
        return False


class ModelResolver:
    """Finds each model's configuration. `LLM_API_KEY` and `LLM_API_BASE_URL` go to the main provider only."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        config = settings.section(ModelSettings)
        self.explicit = provider_named(config.provider) if config.provider else None
        self._model = config.model
        from_gemini_variable = self._model == settings.get("GEMINI_MODEL") and self.explicit not in (
            None,
            PROVIDERS["google"],
        )
        if from_gemini_variable and provider_of(self._model or "") is PROVIDERS["google"]:
            self._model = settings.get("LLM_MODEL", "CHAT_MODEL_ID")
        self._keyed = next((each for each in PROVIDERS.values() if settings.get(*each.key_variables)), None)
        #: None when nothing is set up.
        self.main = self.explicit or self._named(self._model) or self._keyed or self._implied(config)

    def _implied(self, config: ModelSettings) -> Provider | None:
        implied = {"google": config.api_key, "openai": config.base_url, "ollama": config.ollama_url}
        return next((PROVIDERS[name] for name, value in implied.items() if value), None)

    def _named(self, model: str | None) -> Provider | None:
        named = provider_of(model) if model else None
        if (
            named
            and self._keyed
            and self._settings.get(_URL)
            and not self._settings.get(*named.key_variables)
        ):
            # A gateway serves other vendors' models under the one key that is set.
            return named if named.name == "local" else self._keyed
        return named

    def resolve(self, name: str | None = None, provider: str | None = None) -> ModelConfig:
        """Return the configuration of a model that the user names, by default the main one."""
        chosen = provider_named(provider) if provider else self.explicit or self._named(name) or self.main
        chosen = chosen or PROVIDERS["local"]
        # With no provider, model or provider's key set, only this name says whose key LLM_API_KEY is.
        open_choice = not (self.explicit or self._model or self._keyed)
        return self._target(
            name, chosen, chosen is self.main or (open_choice and chosen is self._named(name))
        )

    def for_task(self, name: str) -> ModelConfig:
        """Return the configuration of one of `taskModels`."""
        main = self.resolve()
        named = self._named(name)
        closed = main.provider.single_vendor and not main.base_url
        if named is None or (self.explicit and not closed):
            return self.resolve(name, main.provider.name)
        return self._target(name, named, named is self.main)

    def for_embedding(self, name: str, provider: Provider) -> ModelConfig:
        """Return the configuration of an embedding model."""
        return self._target(name, provider, provider is self.main)

    def _target(self, name: str | None, provider: Provider, is_main: bool) -> ModelConfig:
        keys, urls = provider.key_variables, provider.url_variables
        if is_main:
            keys, urls = (_KEY, *keys) if self.explicit else (*keys, _KEY), (_URL, *urls)
        configured = self._model if provider is (self.main or PROVIDERS["local"]) else None
        key, url = self._settings.get(*keys), self._settings.get(*urls)
        return ModelConfig(
            provider,
            name or configured or provider.default_model or "",
            key,
            url,
            self._variable_with(keys, key) or provider.key_variable or _KEY,
            self._variable_with(urls, url) or (urls[-1] if urls else _URL),
        )

    def _variable_with(self, names: tuple[str, ...], value: str | None) -> str | None:
        return next((name for name in names if value and self._settings.get(name) == value), None)
