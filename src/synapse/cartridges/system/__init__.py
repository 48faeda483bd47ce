"""The machine that Synapse runs on: its resources, processes, services and logs.

Every repeat imports this package, so psutil and the like are imported by the tools that use them.
"""

import shutil
from pathlib import Path

from synapse.cartridges.deps import CartridgeDeps
from synapse.cartridges.system import (
    certificates,
    disks,
    endpoints,
    filesystem,
    journal,
    processes,
    resources,
    units,
)
from synapse.cartridges.system.logs import search, summary
from synapse.cartridges.system.settings import SystemSettings
from synapse.core import Cartridge, Context

_HERE = Path(__file__).parent

_READS = (
    resources.get_cpu_usage,
    resources.get_memory_usage,
    resources.get_load_average,
    resources.get_system_info,
    resources.list_network_interfaces,
    disks.check_disk_space,
    disks.list_disks,
    disks.find_largest_files,
    processes.list_processes,
    processes.list_listening_ports,
    units.get_service_status,
    units.list_services,
    search.list_logs,
    search.tail_log,
    search.search_log,
    journal.read_journal,
    endpoints.check_http,
    endpoints.check_tls_certificate,
    certificates.check_certificate_file,
)


async def _has_systemd(_: Context) -> bool:
    return shutil.which("journalctl") is not None


def load(services: CartridgeDeps) -> list[Cartridge]:
    system = Cartridge("system", _HERE / "instructions.md", functions=_HERE / "ready", place="host")
    for function in _READS:
        needs_systemd = function in (units.list_services, journal.read_journal)
        system.tool(effect="read", is_set_up=_has_systemd if needs_systemd else None)(function)
    system.tool(effect="read", timeout=300)(summary.summarize_log)
    system.tool(effect="write", assess=units.assess_restart, timeout=120)(units.restart_service)
    system.tool(effect="destructive", assess=processes.assess_stop)(processes.stop_process)
    for tool in filesystem.tools():
        system.add(tool)
    for tool in system.tools:
        if tool.effect == "read":
            tool.role = services.settings.section(SystemSettings).read_role
    return [system]
