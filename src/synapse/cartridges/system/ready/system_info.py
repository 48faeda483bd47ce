# example: what os is this
# phrasing: what kernel is this
# phrasing: hostname
# phrasing: what is the hostname
# phrasing: what machine is this
# phrasing: which host is this
# phrasing: which distro is this
# phrasing: what is the name of this machine
# phrasing: what os am I on
# phrasing: system info
# phrasing: system information
# phrasing: uname -a
# phrasing: which linux version is this
# phrasing: how many cores do I have
# phrasing: what is this machine called
# phrasing: what architecture is this machine
# phrasing: how many cpu cores are there
# terms: os, distro, kernel, hostname, architecture
# terms: version, running, using, installed, name, release
def system_info() -> str:
    """This machine's name, operating system, kernel version, architecture and number of cores."""
    info = get_system_info()
    cores = f"{info['cores']} core" + ("" if info["cores"] == 1 else "s")
    return f"**{info['host']}** runs {info['os']}, kernel {info['kernel']}, on {info['architecture']} with {cores}."
