"""Runs the Plex, Radarr, Radarr 4K, Sonarr and Discord stand-ins, for trying Synapse by hand.

`python -m tests.fakes.media_stack FOLDER` writes FOLDER/env.sh, and serves until it is told to stop. Sourcing that
file sets Synapse's variables, and defines `stack`, which acts on the stand-ins. `stack help` lists its commands.
"""

import asyncio
import contextlib
import json
import shlex
import sys
import threading
from pathlib import Path

from aiohttp import web

from tests.fakes import discord as fake
from tests.fakes.arr import Arr
from tests.fakes.plex import Plex
from tests.fakes.standin import StandIn

HELP = """SERVICE is radarr, radarr_4k or sonarr. TITLE is from `titles`; add the year if two have the name.
PERSON is ann or bob (requesters), mo (moderator), ada (admin) or eve (no role).

titles                                       what can be requested, and what each library has
grab|download|delete SERVICE TITLE [SEASON [EPISODE...]]   start a download; or import it at once; or delete files
finish|fail SERVICE DOWNLOAD                 end a download that `grab` started
scan                                         make Plex list exactly the files that the services have
down|nonsense|up SERVICE                     also for plex
say PERSON TEXT                              send the bot a direct message
slash PERSON COMMAND [NAME=VALUE...]         such as: slash ann request title=Dune
press PERSON MESSAGE LABEL [OPTION...]       press a button, or pick from a menu
type PERSON TEXT                             fill in the dialog that the last press opened
read                                         show the bot's messages that are new or have changed
stop"""

_PEOPLE = {name: number for number, name in fake.NAMES.items()}


class Control(StandIn):
    """Takes one command in each POST, with its words on separate lines."""

    def __init__(self, arrs, plex, discord):
        super().__init__()
        self.arrs, self.plex, self.discord = arrs, plex, discord
        self.stopped, self._shown, self._interaction = threading.Event(), {}, None

    async def handle(self, request):
        try:
            words = (await request.text()).splitlines()
            reply = await asyncio.to_thread(self._run, *words)
            if words[0] in ("say", "slash", "press", "type"):
                await asyncio.sleep(3)
                reply = self._read()
        except Exception as error:
            reply = f"That did not work ({error!r}). See `stack help`."
        return web.Response(text=f"{reply or 'Done.'}\n")

    def _run(self, command, *words):
        discord = self.discord
        match command, *words:
            case ["titles"]:
                return "\n".join(self._titles())
            case (("grab" | "download" | "delete"), service, title, *numbers):
                arr, numbers = self.arrs[service], [int(number) for number in numbers]
                found = next(i for i in arr.catalogue if title in (i["title"], f"{i['title']} {i['year']}"))
                return getattr(arr, command)(
                    found[arr.id_key], *numbers[:1], *[numbers[1:]] * (len(numbers) > 1)
                )
            case (("finish" | "fail"), service, download):
                getattr(self.arrs[service], command)(download)
            case ["scan"]:
                self.plex.scan(*self.arrs.values())
            case (("down" | "nonsense" | "up"), "plex"):
                canned = {"down": 503, "nonsense": "<html/>"}.get(command)
                self.plex.canned = (
                    dict.fromkeys(("/", "/library/sections", "/status/sessions"), canned) if canned else {}
                )
            case (("down" | "nonsense" | "up"), service):
                self.arrs[service].failure = {"down": 503, "nonsense": '[{"x": 1}]', "up": None}[command]
            case "say", person, text:
                discord.say(_PEOPLE[person], discord.direct(_PEOPLE[person]), text)
            case "slash", person, name, *options:
                given = {key: _value(key, text) for key, _, text in (each.partition("=") for each in options)}
                self._interaction = discord.command(_PEOPLE[person], name, **given)
            case "press", person, number, label, *options:
                message = discord.messages[str(4 * 10**17 + int(number))]
                self._interaction = discord.press(_PEOPLE[person], message, label, *options)
            case "type", person, text:
                discord.submit(_PEOPLE[person], self._interaction, text)
            case ["read"]:
                return self._read()
            case ["stop"]:
                self.stopped.set()
            case _:
                return HELP
        return None

    def _titles(self):
        for service, arr in self.arrs.items():
            for item in arr.catalogue:
                parts = arr.parts(item[arr.id_key])
                files, monitored = (sum(part[key] for part in parts) for key in ("hasFile", "monitored"))
                held = f"of {len(parts)}: {files} on disk, {monitored} monitored"
                yield f"{service}: {item['title']} {item['year']}" + (f" ({held})" if parts else "")

    def _read(self):
        changed = []
        for number, message in list(self.discord.messages.items()):
            if message["author"]["id"] == fake.BOT and (text := self._format(message)) != self._shown.get(
                number
            ):
                self._shown[number] = text
                changed.append(text)
        return "\n".join(changed) or "Nothing is new. `stack read` looks again."

    def _format(self, message):
        channel = self.discord.channels[message["channel_id"]]
        place = channel.get("name") or f"dm with {channel['recipients'][0]['username']}"
        lines = [f"[{int(message['id']) - 4 * 10**17}] in {place}: {message['content'] or ''}"]
        for embed in message["embeds"]:
            parts = [embed.get("title"), embed.get("description"), embed.get("thumbnail", {}).get("url")]
            parts += [f"{field['name']}: {field['value']}" for field in embed.get("fields", [])]
            lines.append("    | " + " | ".join(filter(None, parts)))
        for label, item in fake.controls(message).items():
            options = [f"{o['label']!r} ({o.get('description', '')})" for o in item.get("options", [])]
            lines.append(f"    <{label}> {', '.join(options)}")
        text = "\n".join(lines)
        for number, name in fake.NAMES.items():
            text = text.replace(f"<@{number}>", f"@{name}")
        return text


def _value(name, text):
    return json.loads(text) if name in ("year", "season", "episode", "delete_files") else text


def main(folder):
    with contextlib.ExitStack() as stack:
        arrs = {"radarr": Arr("Radarr"), "radarr_4k": Arr("Radarr", instance="4k"), "sonarr": Arr("Sonarr")}
        plex, discord = Plex(), fake.Discord()
        control = Control(arrs, plex, discord)
        env = {"SYNAPSE_HOME": str(folder / "home"), "SYNAPSE_WATCHDOG_SECONDS": "3"}
        for service in (*arrs.values(), plex, discord):
            env |= stack.enter_context(service).env
        stack.enter_context(control)
        lines = [f"export {name}={shlex.quote(value)}" for name, value in env.items()]
        lines.append(f"""stack() {{ printf '%s\\n' "$@" | curl -s --data-binary @- {control.url}; }}""")
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "env.sh").write_text("\n".join(lines) + "\n")
        print(f"Ready. Run: . {folder / 'env.sh'}; stack help", flush=True)
        control.stopped.wait()


if __name__ == "__main__":
    main(Path(sys.argv[1]).absolute())
