"""A stand-in for systemctl, since no test may touch the machine's own services."""

import json
import sys

_SYSTEMCTL = """#!{python} -IS
import json, pathlib, sys

file = pathlib.Path(__file__).with_name("units.json")
units = json.loads(file.read_text())
action, *names = [word for word in sys.argv[1:] if not word.startswith("-")]
name = "".join(names).removesuffix(".service")
if units is None:
    sys.exit("System has not been booted with systemd as init system (PID 1). Can't operate.")
if action == "list-units":
    for name, state in units.items():
        sub = "running" if state == "active" else state
        if "--all" in sys.argv or f"--state={{sub}}" in sys.argv:
            print(f"{{name}}.service loaded {{state}} {{sub}} The {{name}} daemon")
elif action == "restart":
    if name not in units:
        sys.exit(f"Failed to restart {{name}}.service: Unit {{name}}.service not found.")
    file.write_text(json.dumps({{**units, name: "active"}}))
else:
    state = units.get(name, "inactive")
    print(f"MainPID={{4242 if state == 'active' else 0}}\\nId={{name}}.service\\nDescription=The {{name}} daemon")
    print(f"LoadState={{'loaded' if name in units else 'not-found'}}\\nActiveState={{state}}")
    print(f"SubState={{'running' if state == 'active' else state}}\\nUnitFileState=enabled")
"""


class Systemctl:
    """Put `folder` first on PATH. `units` maps names to states; None is a machine where systemd is not running."""

    def __init__(self, folder, **units):
        self.folder = folder
        folder.mkdir(exist_ok=True)
        (folder / "systemctl").write_text(_SYSTEMCTL.format(python=sys.executable))
        (folder / "systemctl").chmod(0o755)
        self.units = units

    @property
    def units(self):
        return json.loads((self.folder / "units.json").read_text())

    @units.setter
    def units(self, units):
        (self.folder / "units.json").write_text(json.dumps(units))
