"""Lists what a sandboxed command must see of the machine for compilers and package managers to work.

Nothing here is read from the workspace: a command could write there, and so choose what the next one sees.
"""

from __future__ import annotations

import contextlib
import os
import re
import sys
from pathlib import Path

from synapse.cartridges.coding.settings import CodingSettings
from synapse.policy.scope import Scope, inside

SYSTEM = (
    *(
        "/usr",
        "/bin",
        "/sbin",
        "/lib",
        "/lib32",
        "/lib64",
        "/libx32",
        "/etc",
        "/opt",
        "/sys",
        "/nix",
        "/snap",
    ),
    *(
        "/var/lib/dpkg",
        "/var/cache/fontconfig",
        "/run/current-system",
        "/run/systemd/resolve",
        "/run/resolvconf",
    ),
)
#: Root owns these, so dropping its capabilities does not hide them.
SYSTEM_SECRETS = (
    *("/etc/shadow", "/etc/shadow-", "/etc/gshadow", "/etc/gshadow-", "/etc/ssh", "/etc/ssl/private"),
    *("/etc/pki/tls/private", "/etc/letsencrypt", "/etc/wireguard", "/etc/kubernetes"),
)

_IN_HOME = (
    *(
        ".pyenv",
        ".nvm",
        ".volta",
        ".asdf",
        ".sdkman",
        ".rbenv",
        ".rustup",
        ".cargo/bin",
        ".bun/bin",
        ".dotnet",
    ),
    *(".virtualenvs", ".local/bin", ".local/lib", ".local/pipx", ".cache/ms-playwright"),
    *(f".local/share/{name}" for name in ("uv/python", "uv/tools", "pipx", "mise", "fnm", "virtualenvs")),
)
_CACHES = (
    *(
        f".cache/{name}"
        for name in ("pip", "uv", "pypoetry", "yarn", "pnpm", "node", "go-build", "pre-commit")
    ),
    *(".npm/_cacache", ".npm/_npx", ".yarn/berry/cache", ".bun/install/cache", ".local/share/pnpm/store"),
    *(".cargo/registry", ".cargo/git", "go/pkg/mod", ".m2/repository", ".gradle/caches", ".gradle/wrapper"),
    ".nuget/packages",
)
_CONFIGS = (
    *(".gitconfig", ".config/git/config", ".npmrc", ".yarnrc", ".yarnrc.yml", ".config/pip/pip.conf"),
    *(
        ".pip/pip.conf",
        ".config/uv/uv.toml",
        ".cargo/config.toml",
        ".tool-versions",
        ".config/mise/config.toml",
    ),
)
_NAMES_TOOLCHAIN = re.compile(
    r"VIRTUAL_ENV|CONDA_PREFIX|JAVA_HOME|GOROOT|RUSTUP_HOME|PYENV_ROOT|NVM_DIR|ANDROID_HOME|DOTNET_ROOT"
    r"|SSL_CERT_(FILE|DIR)|\w+_CA_(BUNDLE|CERTS)|PIP_CERT"
)
_CREDENTIAL_LINE = re.compile(r"(?im)^.*(_auth|token|password|extraheader|://[^/\s]+@).*\n?")


def readable(scope: Scope) -> list[str]:
    """Return the folders beyond the system's that hold toolchains."""
    home = str(Path.home())
    own = (*scope.roots, scope.workspace.root)
    found = [os.path.join(home, name) for name in _IN_HOME] + [sys.base_prefix]
    found += [value for name, value in os.environ.items() if _NAMES_TOOLCHAIN.fullmatch(name)]
    for folder in os.get_exec_path():
        if inside(folder, own) or inside(os.path.realpath(folder), own):
            continue
        prefix = os.path.dirname(folder.rstrip("/"))
        # A `bin` needs the `lib` beside it, but `~/bin` and `~/.local/bin` must not bring all that is there.
        is_prefix = os.path.isdir(os.path.join(prefix, "lib")) and prefix not in (home, f"{home}/.local")
        found += [folder, prefix] if is_prefix else [folder]
        if os.path.islink(python := os.path.join(folder, "python")):
            found.append(os.path.dirname(os.path.dirname(os.path.realpath(python))))
    kept = [
        path
        for path in map(os.path.normpath, filter(os.path.isabs, found))
        if not (inside(home, [path]) or inside(path, (*own, *SYSTEM)) or inside(scope.workspace.root, [path]))
    ]
    kept += [str(scope.absolute(path)) for path in scope.settings.section(CodingSettings).read_paths]
    kept = sorted({path for path in kept if os.path.exists(path)})
    return [path for path in kept if not inside(os.path.dirname(path), kept)]


def caches() -> list[str]:
    """Return the package caches that exist. Commands may write to them."""
    return [str(path) for name in _CACHES if (path := Path.home() / name).is_dir()]


def configs() -> dict[str, str]:
    """Return the user's git and package manager settings by path, without the lines that hold credentials."""
    found = {}
    for name in _CONFIGS:
        with contextlib.suppress(OSError):
            text = (Path.home() / name).read_text(encoding="utf-8", errors="replace")
            found[str(Path.home() / name)] = _CREDENTIAL_LINE.sub("", text)
    return found


def project_variables(scope: Scope, cwd: Path) -> dict[str, str]:
    """Return variables that put the project's virtual environment and `node_modules/.bin` first on PATH."""
    folders = [folder for folder in (cwd, *cwd.parents) if inside(folder, [scope.workspace.root])]
    venvs = [f / name for f in folders for name in (".venv", "venv") if (f / name / "pyvenv.cfg").is_file()][
        :1
    ]
    bins = [*(venv / "bin" for venv in venvs), *(folder / "node_modules" / ".bin" for folder in folders)]
    path = os.pathsep.join([*(str(each) for each in bins if each.is_dir()), *os.get_exec_path()])
    return {"PATH": path, "VIRTUAL_ENV": str(venvs[0])} if venvs else {"PATH": path}
