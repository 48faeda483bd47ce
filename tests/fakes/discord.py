"""A stand-in for Discord's gateway and REST API, for the real `discord.py`, with one server and its people."""

import asyncio
import itertools
import re

from aiohttp import WSMsgType, web

from tests.fakes.standin import StandIn, spec

BOT, GUILD, GENERAL, APPROVALS, AUDIT, PUBLIC, OWN_ROLE = (str(10**17 + n) for n in range(1, 8))
ANN, BOB, MOD, ADMIN, EVE = (str(2 * 10**17 + n) for n in range(1, 6))
NAMES = {BOT: "Synapse", ANN: "ann", BOB: "bob", MOD: "mo", ADMIN: "ada", EVE: "eve"}
REQUESTER_ROLE, MODERATOR_ROLE, ADMIN_ROLE = (str(3 * 10**17 + n) for n in range(1, 4))

_WHEN = "2026-01-01T00:00:00+00:00"
_MESSAGE_CONTENT_INTENT, _MESSAGE_CONTENT_FLAG, _EPHEMERAL = 1 << 15, 1 << 19, 64
#: View, send, embed, read history, create threads and send in them.
_PERMISSIONS = sum(1 << bit for bit in (10, 11, 14, 16, 35, 38))


def user(user_id, **more):
    return {"id": user_id, "username": NAMES[user_id], "discriminator": "0", "avatar": None, **more}


def controls(message):
    """A message's buttons and menus, by label or placeholder."""
    items = [item for row in message["components"] for item in row["components"]]
    return {item.get("label") or item["placeholder"]: item for item in items}


def refusal(status, code, text):
    return web.json_response({"code": code, "message": text}, status=status)


class Discord(StandIn):
    """People act through `say`, `press` and `command`. `messages` holds everything that was said, by id."""

    def __init__(self):
        super().__init__()
        self.token = "discord-token-0123456789"
        self.env = {
            "DISCORD_TOKEN": self.token,
            "DISCORD_API_BASE_URL": f"{self.url}/api/v10",
            "DISCORD_APPROVAL_CHANNEL_ID": APPROVALS,
            "DISCORD_AUDIT_LOG_CHANNEL_ID": AUDIT,
            "DISCORD_PUBLIC_CHANNEL_ID": PUBLIC,
        }
        self.roles = {GUILD: "@everyone", OWN_ROLE: "Synapse", REQUESTER_ROLE: "Synapse Requester"}
        self.roles |= {MODERATOR_ROLE: "synapse moderator", ADMIN_ROLE: "synapse admin"}
        self.members = {ANN: [REQUESTER_ROLE], BOB: [REQUESTER_ROLE], EVE: [], BOT: [OWN_ROLE]}
        self.members |= {MOD: [MODERATOR_ROLE], ADMIN: [ADMIN_ROLE]}
        self.channels = {
            number: {"id": number, "type": 0, "guild_id": GUILD, "name": name, "position": 0}
            for number, name in zip(
                (GENERAL, APPROVALS, AUDIT, PUBLIC), ("general", "approvals", "audit", "public"), strict=True
            )
        }
        self.messages, self.interactions, self.commands = {}, {}, None
        #: Channels that refuse the bot, and statuses with which to answer the next messages that it sends.
        self.closed, self.failures = set(), []
        self.has_intent, self.connections = True, 0
        self._socket, self._ids, self._sequence = None, itertools.count(4 * 10**17), itertools.count(1)

    def sent(self, channel):
        """The bot's messages in a channel."""
        everything = list(self.messages.values())
        return [m for m in everything if m["channel_id"] == channel and m["author"]["id"] == BOT]

    def text(self, channel):
        """All that the bot said in a channel, as it reads."""
        return re.sub(r"\\(.)", r"\1", "\n".join(message["content"] or "" for message in self.sent(channel)))

    def direct(self, person):
        """The id of a person's direct messages with the bot."""
        number = str(int(person) + 1000)
        self.channels[number] = {"id": number, "type": 1, "recipients": [user(person)]}
        return number

    def say(self, person, channel, text, reply_to=None, **author):
        message = self._message(channel, {"content": text}, user(person, **author))
        if reply_to:
            reference = {"message_id": reply_to["id"], "channel_id": channel}
            message |= {"type": 19, "message_reference": reference, "referenced_message": reply_to}
        self._dispatch("MESSAGE_CREATE", {**message, **self._origin(person, channel)})
        return message

    def press(self, person, message, label, *choices):
        """Press a button, or pick a menu's options by their labels. Return the interaction."""
        item = controls(message)[label]
        options = {option["label"]: option["value"] for option in item.get("options", [])}
        data = {"custom_id": item["custom_id"], "component_type": item["type"]}
        data["values"] = [options[choice] for choice in choices]
        return self._interact(person, message["channel_id"], 3, data, message=message)

    def submit(self, person, interaction, text):
        """Type in the dialog that an interaction opened, and submit it."""
        dialog = interaction["dialog"]
        field = {
            "type": 4,
            "id": 2,
            "custom_id": dialog["components"][0]["component"]["custom_id"],
            "value": text,
        }
        data = {"custom_id": dialog["custom_id"], "components": [{"type": 18, "id": 1, "component": field}]}
        return self._interact(person, interaction["channel"], 5, data, message=interaction["message"])

    def command(self, person, name, channel=GENERAL, **options):
        [known] = [command for command in self.commands if command["name"] == name]
        types = {option["name"]: option["type"] for option in known["options"]}
        given = [{"name": key, "type": types[key], "value": value} for key, value in options.items()]
        return self._interact(
            person, channel, 2, {"id": known["id"], "name": name, "type": 1, "options": given}
        )

    def hang_up(self):
        """Make the bot connect again."""
        self.run(self._socket.send_json({"op": 9, "d": False}))

    def _interact(self, person, channel, kind, data, **more):
        number = str(next(self._ids))
        event = {"id": number, "token": number, "application_id": BOT, "version": 1, "type": kind, **more}
        event |= {"data": data, "channel": self.channels[channel], "attachment_size_limit": 1}
        interaction = {"acknowledged": False, "followups": [], "channel": channel, **more}
        self.interactions[number] = interaction
        self._dispatch(
            "INTERACTION_CREATE", {**event, **(self._origin(person, channel) or {"user": user(person)})}
        )
        return interaction

    def _origin(self, person, channel):
        guild = self.channels[channel].get("guild_id")
        return {"guild_id": guild, "member": self._member(person)} if guild else {}

    def _member(self, person):
        return {"user": user(person), "roles": self.members[person], "joined_at": _WHEN, "flags": 0}

    def _guild(self):
        roles = [
            {"id": number, "name": name, "permissions": str(_PERMISSIONS)}
            for number, name in self.roles.items()
        ]
        roles = [{**role, "colors": {"primary_color": 0}} for role in roles]
        roles[1]["tags"] = {"bot_id": BOT}
        channels = [channel for channel in self.channels.values() if channel["type"] == 0]
        threads = [channel for channel in self.channels.values() if channel["type"] == 11]
        guild = {
            "id": GUILD,
            "name": "Home",
            "owner_id": ADMIN,
            "roles": roles,
            "member_count": len(self.members),
        }
        return {**guild, "channels": channels, "threads": threads, "members": [self._member(BOT)]}

    def _message(self, channel, body, author):
        message = {"id": str(next(self._ids)), "channel_id": channel, "author": author, "type": 0}
        message |= {
            "timestamp": _WHEN,
            "edited_timestamp": None,
            "tts": False,
            "pinned": False,
            "content": "",
        }
        message |= {"mention_everyone": False, "mentions": [], "mention_roles": [], "attachments": []}
        message |= {"embeds": [], "components": [], **body, "pings": _pings(body)}
        self.messages[message["id"]] = message
        return message

    def _dispatch(self, name, data):
        event = {"op": 0, "t": name, "s": next(self._sequence), "d": data}
        asyncio.run_coroutine_threadsafe(self._socket.send_json(event), self._loop)

    async def _gateway(self, request):
        socket = web.WebSocketResponse()
        await socket.prepare(request)
        await socket.send_json({"op": 10, "d": {"heartbeat_interval": 41250}})
        async for frame in socket:
            event = frame.json() if frame.type == WSMsgType.TEXT else {"op": None}
            if event["op"] == 1:
                await asyncio.sleep(0.05)  # An instant reply would beat discord.py's note of when it asked.
                await socket.send_json({"op": 11})
            elif event["op"] == 6:
                await socket.send_json({"op": 9, "d": False})
            elif event["op"] == 2 and event["d"]["intents"] & _MESSAGE_CONTENT_INTENT and not self.has_intent:
                await socket.close(code=4014)
            elif event["op"] == 2:
                self._socket = socket
                ready = {"user": user(BOT, bot=True), "guilds": [{"id": GUILD, "unavailable": True}]}
                self._dispatch("READY", {**ready, "session_id": "s", "resume_gateway_url": self._gateway_url})
                self._dispatch("GUILD_CREATE", self._guild())
                self.connections += 1
        return socket

    @property
    def _gateway_url(self):
        return f"ws://127.0.0.1:{self.port}/gateway"

    async def handle(self, request):
        if request.path == "/gateway":
            return await self._gateway(request)
        reply = await self._rest(request)
        if not isinstance(reply, web.Response):
            reply = web.json_response(reply)
        # discord.py wants no charset, and takes a 429 with no Via for a ban by Cloudflare.
        reply.headers.update({"Content-Type": "application/json", "Via": "1.1 google"})
        return reply

    async def _rest(self, request):
        path = request.path.removeprefix("/api/v10")
        by_token = path.startswith(("/interactions/", "/webhooks/"))
        if not by_token and request.headers.get("Authorization") != f"Bot {self.token}":
            return refusal(401, 0, "401: Unauthorized")
        body = await request.json() if request.body_exists else None
        faults = spec("apis/discord/openapi.json").faults(request.method, path, request.query, body)
        if faults := faults + _unwritten_rules(body):
            self.faults += faults
            return refusal(400, 50035, "Invalid Form Body")
        return self._answer(request.method, path.split("/")[1:], body)

    def _answer(self, method, steps, body):
        match method, *steps:
            case "GET", "users", "@me":
                return user(BOT, bot=True)
            case "GET", "oauth2", "applications", "@me":
                about = {"id": BOT, "name": "Synapse", "description": "", "icon": None, "owner": user(ADMIN)}
                about |= {"bot_public": False, "bot_require_code_grant": False, "verify_key": ""}
                return {**about, "flags": _MESSAGE_CONTENT_FLAG * self.has_intent}
            case "GET", "gateway", "bot":
                return {"url": self._gateway_url, "shards": 1, "session_start_limit": {}}
            case "PUT", "applications", _, "commands":
                self.commands = [{**item, "id": str(next(self._ids)), "application_id": BOT} for item in body]
                return self.commands
            case "GET", "users", "@me", "guilds":
                return [{"id": GUILD, "name": "Home"}] if BOT in self.members else []
            case "GET", "guilds", _:
                return self._guild()
            case "GET", "guilds", _, "members", person:
                return (
                    self._member(person) if person in self.members else refusal(404, 10007, "Unknown Member")
                )
            case "POST", "users", "@me", "channels":
                return self.channels[self.direct(str(body["recipient_id"]))]
            case _, "channels", channel, *rest:
                return self._in_channel(method, channel, rest, body)
            case _, "interactions" | "webhooks", _, token, *rest:
                return self._in_interaction(token, rest, body)
        raise NotImplementedError

    def _in_channel(self, method, channel, steps, body):
        if channel not in self.channels:
            return refusal(404, 10003, "Unknown Channel")
        if channel in self.closed:
            return refusal(403, 50001, "Missing Access")
        match method, *steps:
            case ["GET"]:
                return self.channels[channel]
            case "POST", "typing":
                return {}
            case "POST", "messages" if self.failures:
                return web.json_response(
                    {"message": "Later", "retry_after": 0.05}, status=self.failures.pop(0)
                )
            case "POST", "messages":
                assert body.get("content") or body.get("embeds"), "An empty message"
                if reference := body.get("message_reference"):
                    assert self.messages[str(reference["message_id"])]["channel_id"] == channel
                    body = {**body, "message_reference": {**reference, "channel_id": channel}}
                earlier = [
                    m for m in self.sent(channel) if body["enforce_nonce"] and m.get("nonce") == body["nonce"]
                ]
                return earlier[0] if earlier else self._message(channel, body, user(BOT, bot=True))
            case _, "messages", number, *_ if number not in self.messages:
                return refusal(404, 10008, "Unknown Message")
            case "PATCH", "messages", number:
                self.messages[number].update(body)
                return self.messages[number]
            case "POST", "messages", number, "threads":
                archive = {"archived": False, "auto_archive_duration": 1440, "archive_timestamp": _WHEN}
                thread = {"id": number, "type": 11, "guild_id": GUILD, "parent_id": channel, "owner_id": BOT}
                thread |= {
                    "name": body["name"],
                    "message_count": 0,
                    "member_count": 1,
                    "thread_metadata": archive,
                }
                self.channels[number] = thread
                self._dispatch("THREAD_CREATE", {**thread, "newly_created": True})
                return thread
        raise NotImplementedError

    def _in_interaction(self, token, steps, body):
        interaction = self.interactions[token]
        assert interaction["acknowledged"] != (steps == ["callback"]), "It is acknowledged first, and once"
        channel, bot = interaction["channel"], user(BOT, bot=True)
        if steps == ["callback"]:
            if body["type"] == 5:
                interaction["message"] = self._message(channel, {"flags": body["data"]["flags"]}, bot)
            elif body["type"] == 9:
                interaction["dialog"] = body["data"]
            interaction["acknowledged"] = True
            return {"interaction": {"id": token, "type": 3}}
        if steps == ["messages", "@original"]:
            interaction["message"].update(body, pings=_pings(body))
            return interaction["message"]
        assert body["flags"] & _EPHEMERAL
        interaction["followups"].append(re.sub(r"\\(.)", r"\1", body["content"]))
        return self._message(channel, body, bot)


def _pings(body):
    """Whom a message notifies."""
    allowed, text = (
        body.get("allowed_mentions") or {"parse": ["users", "roles", "everyone"]},
        body.get("content") or "",
    )
    named = {"users": r"<@!?(\d+)>", "roles": r"<@&(\d+)>", "everyone": r"@(everyone|here)"}
    return [
        who
        for kind, pattern in named.items()
        for who in re.findall(pattern, text)
        if kind in allowed["parse"] or who in map(str, allowed.get(kind) or [])
    ]


def _unwritten_rules(body):
    """What Discord's documentation demands of a message, and its spec does not."""
    if not isinstance(body, dict):
        return []
    items = [item for row in body.get("components") or [] for item in row["components"]]
    embeds = body.get("embeds") or []
    texts = [embed.get(key, "") for embed in embeds for key in ("title", "description")]
    texts += [field["name"] + field["value"] for embed in embeds for field in embed.get("fields", [])]
    values = [[option["value"] for option in item.get("options", [])] for item in items]
    rules = {
        "The content is too long": len(body.get("content") or "") > 2000,
        "The embeds are too long": sum(map(len, texts)) > 6000,
        "A custom_id is repeated": len({item["custom_id"] for item in items}) < len(items),
        "A menu repeats a value, or has over 25": any(len(set(v)) < len(v) or len(v) > 25 for v in values),
        "There are over 5 rows": len(body.get("components") or []) > 5,
    }
    return [rule for rule, broken in rules.items() if broken]
