"""General English for matching requests: filler, synonyms, opposites, and the words that change a meaning.

Nothing here is particular to one function. What is, belongs in that function's hints.
"""

from __future__ import annotations

from collections import defaultdict


def _set(words: str) -> frozenset[str]:
    return frozenset(words.split())


def _groups(text: str) -> list[list[str]]:
    return [[each.strip() for each in group.split(",")] for group in text.split(";") if group.strip()]


ARTICLES = _set("a an the my our this these")
DETERMINERS = ARTICLES | _set("all any every each some that those it them everything")
COURTESY = _set("please pls plz thanks thx hey hi hello yo kindly quickly quick um so synapse ,")
#: Verbs that ask to be told something, and change nothing.
READ_VERBS = _set("show list tell give get display print find check see view look report")
AUXILIARIES = _set("is are am be been being do does have has got")
PAST = _set("was were did had")
#: Each preposition's sense. Those with the same sense can stand for each other.
PREPOSITIONS = {
    **dict.fromkeys(("of", "for", "on", "in", "at", "inside", "within", "across"), "of"),
    "by": "by",
    "per": "by",
    "to": "to",
    "into": "to",
    "from": "from",
    "with": "with",
    "about": "about",
}
#: Words that any request may have or lack.
FILLER = (
    ARTICLES
    | COURTESY
    | READ_VERBS
    | AUXILIARIES
    | PAST
    | set(PREPOSITIONS)
    | _set(
        "i me we us what which that there any some anything now currently current exactly actually really"
        " still just here 's : -"
    )
)
#: Words that are harmless unless a function's examples give them a meaning.
USUALLY_HARMLESS = _set("all machine")
NEGATIONS = _set("not no never without except excluding ignoring besides nor 不 没 别")
CONDITIONS = _set("if unless whenever while provided assuming instead but only because")
JOINERS = _set("and then also plus or ; & && |")
#: Words that say what kind of answer is wanted.
QUESTION_WORDS = _set("why when where who whose how howto howlong often should will would can could")
DAYS = _set(
    "today tonight yesterday tomorrow monday tuesday wednesday thursday friday saturday sunday weekend"
)
MONTHS = _set("january february march april june july august september october november december")
PERIODS = (
    DAYS
    | MONTHS
    | _set(
        "second minute hour day week month year morning evening night overnight hourly daily weekly monthly"
        " ago before after since until ever"
    )
)
#: Verbs that order a change when a request begins with them.
ACTIONS = _set(
    """add allow apply approve archive assign back backup ban block bounce build bump cancel change clean
    clear clone close commit compress configure connect convert copy create cut decrease delete deploy destroy
    disable disconnect download drain drop edit email empty enable erase expire export fetch fix flush forget
    free grant import increase install keep kick kill limit load lock lower make mark merge migrate mount move
    mute notify open patch pause pin play prune publish pull purge push put raise rebase reboot rebuild
    redeploy redirect reduce refresh reinstall release reload remove rename renew repair replace rerun reset
    resize restart restore resume retry revert revoke roll rotate run save scale schedule scrub send set
    shrink shut silence snapshot start stop switch sync tag terminate trigger truncate turn unban unblock undo
    uninstall unlock unmount update upgrade upload use vacuum wipe write
    buy invite pay refund reject reserve sell submit"""
)
#: Words that describe or select things, and so are not the name of one.
QUALIFIERS = _set(
    """average total overall whole entire peak other another same different own every each none both
    everything nothing anyone anybody someone somebody everyone everybody nobody general particular
    available unused idle stuck hung failed failing broken dead stopped crashed crashing running active
    inactive pending missing healthy unhealthy slow fast old new big small large high low good bad wrong
    latest recent previous next first top bottom best worst most least more less many much few enough
    empty blank hidden duplicate duplicated unique distinct identical modified changed unchanged deleted
    corrupt corrupted invalid valid unknown outdated oversized untracked unread
    remote external you your it its they them their those one ones again else too
    ok up down off out over under"""
)

#: Runs of words that mean nothing.
FILLER_PHRASES = [
    phrase
    for group in _groups(
        """can you, could you, would you, will you, can i get, can i see, can i have, could i get, could i see,
        i want to know, i want to see, i need to know, i need to see, i would like to know, i would like to see,
        i would love to know, i was wondering, i wonder, i am wondering, i am curious, let me know, let me see,
        i need the, i want the, i would like the,
        do you know, any idea, remind me, thank you, quick question, real quick, at the moment, at present,
        right now, rn, atm, these days, for me, for us, if you can, if possible, when you get a chance, at all"""
    )
    for phrase in group
]
#: The first of each group stands for the rest.
SYNONYMS = _groups(
    """show, gimme, look up, pull up, bring up, find out, check on, look at, a list of, list of, list out;
    check, check if, check whether, see if, see whether, whether, tell me if, tell me whether, confirm;
    howto, how to, how do i, how do we, how can i, how can we, how would i, how should i;
    count, how many, number of, # of, tally; much, how much; howlong, how long; often, how often;
    size, how big, how large; anything, something; anyone, anybody, someone, somebody;
    do we have, have we got, have i got, do i have; percent, %, percentage;
    machine, server, box, system, computer, host, vm, laptop, pc; memory, ram, mem; cpu, processor;
    cores, cpus, processors, vcpus; disk, drive, hard drive, hard disk, ssd, filesystem, partition;
    disks, drives, filesystems, partitions, mounts; usage, utilization, utilisation, consumption;
    using, eating, eating up, hogging, consuming, using up, taking up, take up, takes up;
    consumers, hogs; process, program, app; processes, programs, apps; service, daemon; left, remaining;
    folder, directory, dir; folders, directories, dirs; database, db; databases, dbs; repository, repo;
    certificate, cert; certificates, certs; package, pkg; packages, pkgs; dependencies, deps; message, msg;
    messages, msgs; connection, conn; connections, conns; error, err;
    configuration, config; kubernetes, k8s; licence, license;
    movie, film; movies, films; os, operating system; distro, distribution; ip, ip address; ips, ip addresses;
    largest, biggest; large, big, huge; latest, newest, most recent, most recently; last, past;
    recent, recently, lately; average, avg, mean; ok, okay, alright; logged in, logged on, signed in;
    over, above, more than, higher than, greater than; under, below, less than, lower than, fewer than;
    by, grouped by, broken down by, for each, by each; in the last, over the last, during the last,
    over the past, during the past"""
)

_OPPOSITES = """
    on/off up/down start/stop start,restart/kill,stop start,stop/restart,reload enable/disable open/close
    enabled/disabled open/closed lock/unlock mute/unmute pause/resume add,create/remove,delete allow/deny,block
    install/uninstall,remove mount/unmount show/hide increase,raise/decrease,lower,reduce upload/download
    largest,biggest/smallest most/least,fewest highest,top/lowest,bottom max,maximum/min,minimum more/less,fewer
    newest,latest,last/oldest,earliest,first fastest/slowest longest/shortest best/worst above,over/below,under
    running,active/stopped,inactive,failed passed,succeeded,successful/failed incoming,inbound/outgoing,outbound
    ascending/descending import/export push/pull approve,accept/reject,deny next/previous,last
    today/yesterday,tomorrow yesterday/tomorrow show,list,check,find/delete,remove,kill,restart,clear,stop
"""


def _opposites() -> dict[str, set[str]]:
    table: dict[str, set[str]] = defaultdict(set)
    for entry in _OPPOSITES.split():
        left, right = (set(side.split(",")) for side in entry.split("/"))
        for word in left | right:
            table[word] |= right if word in left else left
    return dict(table)


OPPOSITES = _opposites()
