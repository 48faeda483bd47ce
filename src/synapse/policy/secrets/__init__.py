"""What a secret is, for every tool: `files` classifies files, `rules` finds values, and `Secrets` masks them."""

from synapse.policy.secrets.files import has_secret_name, is_secret_data, is_secret_file, is_secret_folder
from synapse.policy.secrets.masking import Secrets, child_environment
from synapse.policy.secrets.rules import has_private_key
from synapse.policy.secrets.values import MASK, is_secret

__all__ = [
    "MASK",
    "Secrets",
    "child_environment",
    "has_private_key",
    "has_secret_name",
    "is_secret",
    "is_secret_data",
    "is_secret_file",
    "is_secret_folder",
]
