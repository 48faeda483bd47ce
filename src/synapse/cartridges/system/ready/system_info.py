# example: system info
# example: system information
# example: show system info
# example: uname -a
# example: hostname
# example: what is the hostname
# example: what's my hostname
# example: what machine is this
# example: which host is this
# example: what os is this
# example: what os am I running
# example: what operating system is this
# example: what operating system am I running
# example: which distro is this
# example: which linux version is this
# example: os version
# example: kernel version
# example: what is the kernel version
# example: what kernel am I running
# example: which kernel is running
# example: how many cores do I have
# example: how many cpus does this machine have
# example: how many cpu cores are there
# example: how many cores does this machine have
# example: how many cores
# example: number of cores
# example: what os is this machine running
# example: what os is running
# example: what version of linux is this
# example: what distro am I running
# example: what is the name of this machine
# example: what is this machine called
# example: linux version
# example: what architecture is this machine
# example: show the hostname
# example: which kernel version is this
# example: what os am I on
def system_info() -> str:
    """This machine's name, operating system, kernel version, architecture and number of cores."""
    info = get_system_info()
    cores = f"{info['cores']} core" + ("" if info["cores"] == 1 else "s")
    return f"**{info['host']}** runs {info['os']}, kernel {info['kernel']}, on {info['architecture']} with {cores}."
