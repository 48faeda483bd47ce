"""The results of the Radarr, Sonarr and SABnzbd tools."""

from __future__ import annotations

from typing import Literal

from typing_extensions import TypedDict


class Download(TypedDict):
    title: str
    status: str
    percent: float
    size_gb: float
    time_left: str | None
    problem: str | None


class Queue(TypedDict):
    total: int
    items: list[Download]


class Dated(TypedDict):
    title: str
    date: str
    event: str


class DatedListing(TypedDict):
    total: int
    items: list[Dated]


class Health(TypedDict):
    version: str
    problems: list[str]


class Options(TypedDict):
    quality_profiles: list[str]
    root_folders: list[str]


class Added(TypedDict):
    status: Literal["added", "monitored", "already_there"]
    title: str
