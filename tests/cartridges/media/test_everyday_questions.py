"""The ready-made functions, asked in words that their hints do not list, with no model."""

from synapse.core import LOCAL, Caller, RunRequest
from tests.fakes.arr_library import film

ANN = Caller("ann")

WORDINGS = {
    "whats_downloading": """is anything downloading right now; whats downloading; hey, what's currently downloading?;
        anything in the download queue?; show me the downloads; are the downloads finished yet; any active downloads?;
        what's the status of the downloads; how are my downloads going?; is something being downloaded""",
    "find_in_plex": """do we have Heat?; have we got Blade Runner 2049?; is dune on plex; do we already have Jaws;
        hey do you have The Matrix?; is Heat on Plex yet?; does Plex have Toy Story 3?; do we have the film Heat;
        is Lord of the Rings on plex?; Do we have 1917 on Plex?; can you check if we have Gladiator;
        do we have gladiator; do we have the office?; have we got jaws""",
    "find_known_title": "is dune ready yet; is arrival ready?",
    "title_progress": """has Dune finished downloading?; can I watch Blade Runner 2049 yet; is Dune ready?;
        what seasons of Severance do we have?; is dune downloading; did somebody already request Heat?;
        how many seasons of the office do we have; is Severance available yet?; when will Dune be ready?""",
    "show_my_requests": """Is my request ready yet?; show my requests; list my requests please; is my film ready yet;
        what's the status of my requests?; any update on my request?; what movies have I requested; where is my film?;
        did my request get approved yet""",
    "show_open_requests": """are there any pending requests?; list pending requests; show me the failed requests;
        is anything waiting for approval; any open requests?; what requests are pending""",
    "show_open_problems": "show reported problems; has anybody reported any problems?; any problem reports?",
    "new_on_plex": """anything new on Plex lately?; whats new on plex; what's been added lately?;
        what was recently added to Plex; any new stuff on plex; show me the latest additions""",
    "what_to_watch": """what should we watch tonight; recommend me a movie; can you suggest a good film?;
        what else can I watch; anything worth watching?; suggest something good to watch; recommend a tv show;
        what film should we watch?; find me something to watch""",
    "what_to_request": "what should I request next; what movies should we download; recommend a movie to request",
    "whats_coming": """anything coming up?; what episodes are airing this week?; any upcoming releases;
        what movies are coming out soon; what's coming up in the next 30 days""",
    "media_health": "is Plex still down?; is the plex server online; is sonarr working?; is radarr ok; plex down?",
    "whos_watching": """who is watching plex right now; anyone streaming?;
        is someone watching something; who is on Plex""",
    "download_speed": "how fast is the download going; current download speed?; are the downloads paused?",
    "request_title": """request Aliens; please request Dune 2021; can you add Heat to Plex?; could you request Jaws;
        request season 3 of The Office; add heat to plex please""",
    "pause_downloads": "please pause the downloads; can you pause downloads for 2 hours",
    "resume_downloads": "please resume the downloads; can you unpause the downloads",
}
LOOK_ALIKES = """why is nothing downloading; stop downloading; cancel the download; what was downloading yesterday;
    what's in my downloads folder; delete the downloads; how do I download a movie;
    download Heat and Jaws tomorrow;
    do we have any comedies; do we have enough disk space; do we have anything with Tom Hanks; do we have a backup;
    do we have Alien in 4K?; do we have season 2 of Severance; remove Alien from plex; delete Alien;
    why is Alien not on plex;
    is anything good on plex for kids; who directed Alien; is Alien any good; don't request Alien; cancel my request;
    why was my request denied; approve the pending requests; deny all open requests; open pull requests;
    request a refund; request timeout; how do I request a movie; request Dune in 4K; request something funny;
    what should I watch with my kids; recommend a horror movie; what did I watch yesterday; recommend a book;
    what should I not watch; restart plex; why is plex down; was plex down yesterday; update plex; is plex up to date;
    who was watching last night; what's new in python; what was removed from plex; what's coming up next year;
    limit the download speed; don't pause the downloads; pause the movie; should I pause the downloads;
    report a problem; add a user to plex; is Postgres available;
    what are bob's requests; is Alien leaving plex"""


def listed(text):
    return [each.strip() for each in text.split(";")]


async def matched(media, request):
    match = await media.functions.match(media.runner.root_context(RunRequest(request, LOCAL)))
    return match and match.version.name


async def test_other_wordings_reach_their_functions(plex, radarr, sonarr, sabnzbd, media):
    wanted = {request: name for name, text in WORDINGS.items() for request in listed(text)}
    found = {request: await matched(media, request) for request in wanted}
    missed = {request: name for request, name in found.items() if name != wanted[request]}
    assert not missed, str(missed)


async def test_look_alikes_reach_no_function(plex, radarr, sonarr, sabnzbd, media):
    found = {request: await matched(media, request) for request in listed(LOOK_ALIKES)}
    assert {request: name for request, name in found.items() if name} == {}


async def test_a_request_in_words_is_carried_out(radarr, media):
    assert (await media.ask("request Aliens")).function == "request_title"
    assert [film["title"] for film in radarr.library] == ["Aliens"]


async def test_a_series_in_plex_is_given_with_its_episodes(plex, sonarr, media):
    sonarr.download(371980, 1, [1])
    plex.scan(sonarr)
    answer = (await media.ask("do we have Severance?")).answer
    assert answer == "In Plex:\n- Severance (2022): 1 episode of season 1"


async def test_a_similar_title_is_not_given_as_the_one_asked_for(plex, media):
    assert (await media.ask("do we have Galaxy?")).answer.startswith("Nothing has exactly that name.")


async def test_a_name_in_lower_case_is_answered_only_if_it_is_a_known_title(plex, radarr, media):
    await media.value("request_movie", ANN, title="Arrival")
    assert "Gladiator (2000)" in (await media.ask("do we have gladiator", caller=ANN)).answer
    assert "waiting for a moderator" in (await media.ask("is arrival ready yet", caller=ANN)).answer
    assert (await media.ask("do we have milk", caller=ANN)).status == "error"
    assert (await media.ask("is heat on plex", caller=ANN)).answer == "Plex has nothing called heat."
    assert (await media.ask("is dinner ready yet", caller=ANN)).status == "error"


async def test_a_loose_search_result_is_not_taken_for_the_title(radarr, media):
    assert (await media.ask("is Runner ready to watch?")).status == "error"


PLAIN_TITLES = "Gone with the Wind; Back to the Future; Toy Story 3; Dune: Part Two; Schindler's List; WALL-E"
HARD_TITLES = "Up; Pride and Prejudice; Don't Look Up; 28 Days Later; No Country for Old Men"


async def misread(media, titles, quote="", may_miss=False):
    wrong = []
    for form in ("do we have {}?", "is {} on plex", "is {} ready yet?", "request {}", "has {} downloaded?"):
        for title in listed(titles):
            request = RunRequest(form.format(f"{quote}{title}{quote}"), LOCAL)
            match = await media.functions.match(media.runner.root_context(request))
            if match.arguments.get("title") != title if match else not may_miss:
                wrong.append(request.request)
    return wrong


async def test_a_title_of_several_words_is_taken_whole(plex, radarr, sonarr, media):
    assert await misread(media, PLAIN_TITLES) == []


async def test_a_title_that_reads_like_part_of_the_question_is_never_misread(plex, radarr, sonarr, media):
    assert await misread(media, HARD_TITLES, may_miss=True) == []


async def test_any_title_can_be_given_in_quotes(plex, radarr, sonarr, media):
    assert await misread(media, HARD_TITLES, '"') == []


async def test_words_that_may_narrow_the_question_are_not_taken_for_a_missing_title(plex, media):
    assert (await media.ask("do we have Alien in Spanish?")).status == "error"


async def test_words_around_a_title_are_not_taken_for_part_of_it(plex, radarr, media):
    assert (await media.ask("do we have the movie Alien?")).answer == "In Plex:\n- Alien (1979)"
    for request in (
        "do we have the original Alien?",
        "is the Alien film on plex",
        "is the new alien on plex",
    ):
        assert "has nothing" not in (await media.ask(request)).answer


CLAUSE_TITLES = """Pride and Prejudice; Don't Look Up; No Country for Old Men; I Am Legend; Catch Me If You Can;
    Harry Potter and the Order of the Phoenix"""


async def test_a_title_that_reads_like_a_clause_is_answered_if_it_exists(plex, radarr, media):
    radarr.catalogue = [film(number, title, 2005) for number, title in enumerate(listed(CLAUSE_TITLES), 1)]
    assert await misread(media, CLAUSE_TITLES) == []
    assert (await media.ask("do we have Don't Look Up?")).answer == "- Don't Look Up (2005): not here"
    await media.ask("request Pride and Prejudice")
    assert [each["title"] for each in radarr.library] == ["Pride and Prejudice"]
    radarr.download(1)
    plex.scan(radarr)
    answer = (await media.ask("do we have Pride and Prejudice?")).answer
    assert answer == "- Pride and Prejudice (2005): ready to watch"


async def test_two_titles_are_not_taken_for_one(plex, radarr, media):
    radarr.catalogue = [*radarr.catalogue, film(1, "Alien and Arrival: The Making", 2020)]
    for request in ("do we have Alien and Arrival?", "is Alien or Dune on plex", "request Alien and Arrival"):
        assert (await media.ask(request)).status == "error"
    assert await matched(media, "do we have salt and pepper?") is None
    assert radarr.writes == []


async def test_a_film_in_two_libraries_is_given_once(plex, radarr, radarr_4k, media):
    for arr, instance in ((radarr, None), (radarr_4k, "4k")):
        await media.value("request_movie", LOCAL, title="Arrival", instance=instance)
        arr.download(329865)
    plex.scan(radarr, radarr_4k)
    assert (await media.ask("do we have Arrival?")).answer == "In Plex:\n- Arrival (2016)"
    suggested = await media.value("recommend", ANN, limit=50)
    assert [item["title"] for item in suggested].count("Arrival") == 1


async def test_a_lone_search_result_of_another_name_is_shown_and_not_filed(radarr, media):
    radarr.catalogue = [film(1, "What About Bob?", 1991)]
    receipt = await media.value("request_movie", LOCAL, title="Bob")
    assert receipt["message"] == "Nothing has exactly that name. Do you mean What About Bob? (1991)?"
    assert radarr.writes == []
