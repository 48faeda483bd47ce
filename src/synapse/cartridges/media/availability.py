"""Works out how much of a title can be watched, from its episodes and files."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from synapse.cartridges.media.arr import Arr
from synapse.cartridges.media.parts import FILM, Part, Record
from synapse.cartridges.media.plex.inventory import PlexCopy, PlexIndex
from synapse.cartridges.media.titles import TitleRef

Completeness = Literal["complete", "partial", "absent"]


@dataclass(frozen=True)
class Season:
    """A season, or a film."""

    watchable: int = 0
    #: None if unknown. Sonarr lists episodes only once it has the series, and Plex lists only those it has.
    total: int | None = None
    missing: list[Part] = field(default_factory=list)
    #: Whether episodes that are listed later will be fetched.
    monitored: bool = False

    @property
    def whole(self) -> bool:
        return self.total is not None and self.watchable >= self.total

    @property
    def completeness(self) -> Completeness:
        return "complete" if self.whole else "partial" if self.watchable else "absent"

    def __str__(self) -> str:
        if self.total is None:
            return f"{self.watchable} episode{'s' * (self.watchable != 1)} here, of an unknown number"
        unaired = sum(not part.released for part in self.missing)
        later = f" ({unaired} not yet aired)" if unaired else ""
        return f"{self.watchable} of {self.total} episodes here, {self.total - self.watchable} missing{later}"


@dataclass(frozen=True)
class Availability:
    """One title in Radarr or Sonarr, and in Plex."""

    #: The library's record, if Radarr or Sonarr has the title.
    stored: Record | None
    parts: list[Part]
    #: None where there is no Plex. A file is then enough.
    copy: PlexCopy | None
    #: Only this instance's own files count, so that an HD copy does not answer a 4K request.
    own_files_only: bool = False

    def can_watch(self, part: Part) -> bool:
        if self.copy is None:
            return part.file is not None
        # The file is compared too, because Plex may number episodes differently.
        return self.lists_file(part) or (
            not self.own_files_only and (part.season, part.number) in self.copy.episodes
        )

    def lists_file(self, part: Part) -> bool:
        """Return whether the part's current file, and not just some copy, can be watched."""
        if part.file is None or self.copy is None:
            return part.file is not None
        if not part.file.name:
            return (part.season, part.number) in self.copy.episodes
        return (part.file.name, part.file.size) in self.copy.files

    def season(self, number: int, known_totals: Mapping[str, int] | None = None) -> Season:
        """Describe a season. `known_totals` has earlier episode counts, for a series that Sonarr no longer has."""
        stored = self.stored or {}
        own = [season for season in stored.get("seasons") or [] if season.get("seasonNumber") == number]
        monitored = bool(stored.get("monitored") and own and own[-1].get("monitored"))
        if parts := [part for part in self.parts if part.season == number]:
            missing = [part for part in parts if not self.can_watch(part)]
            return Season(len(parts) - len(missing), len(parts), missing, monitored)
        listed = self.copy.episodes if self.copy and not self.own_files_only else ()
        count = sum(season == number for season, _ in listed)
        return Season(count, (known_totals or {}).get(str(number)), [], monitored)

    def film(self) -> Season:
        return self.season(FILM, {str(FILM): 1})


async def read_availability(
    arr: Arr, plex: PlexIndex | None, title: TitleRef, *, in_library: bool = True
) -> Availability:
    """Ask Radarr or Sonarr, and then Plex. `in_library=False` skips the first, when a lookup has shown that."""
    stored = await arr.stored(title.id) if in_library else None
    parts = await arr.parts(stored) if stored else []
    return Availability(stored, parts, await plex.copy_of(title) if plex else None, arr.is_extra)
