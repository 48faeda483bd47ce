from synapse.core import Caller

ANN, BOB = Caller("ann"), Caller("bob")


async def suggested(media, caller, tool="recommend", **arguments):
    return {item["title"]: item["because"] for item in await media.value(tool, caller, **arguments)}


async def test_a_rating_brings_titles_of_its_genres_and_is_given_as_the_reason(plex, media):
    assert (
        await media.value("rate_title", ANN, title="alien", score=5, out_of=5) == "Rated Alien (1979) 10/10."
    )
    assert await suggested(media, ANN, limit=1) == {
        "Galaxy Quest": "it is Science Fiction, like Alien (1979), which you rated 10/10"
    }


async def test_a_liking_counts_for_that_person_alone(plex, media):
    await media.value("remember_preference", BOB, subject="Bill Murray", feeling="likes")
    assert await suggested(media, BOB, limit=1) == {"Groundhog Day": "you like Bill Murray"}
    assert list(await suggested(media, ANN, limit=1)) == ["Gladiator"]


async def test_disliked_genres_and_people_are_left_out(plex, media):
    for subject in ("comedies", "Ridley Scott"):
        await media.value("remember_preference", ANN, subject=subject, feeling="dislikes")
    assert list(await suggested(media, ANN)) == ["1917"]


async def test_no_title_is_suggested_again_until_all_have_been(plex, media):
    first, second, third = [await suggested(media, ANN, limit=4) for _ in range(3)]
    assert (len(first), len(second), len(first | second)) == (4, 2, 6)
    assert third.keys() == first.keys()
    assert all(reason.endswith("(suggested before)") for reason in third.values())


async def test_radarrs_recommendations_leave_out_what_is_here_or_requested(plex, radarr, media):
    await media.value("remember_preference", ANN, subject="comedies", feeling="likes")
    await media.value("request_movie", BOB, title="Blade Runner")
    assert await suggested(media, ANN, "recommend_to_request") == {"Amélie": "you like comedies"}


async def test_a_score_out_of_range_is_refused(plex, media):
    assert (await media.use("rate_title", ANN, title="Alien", score=11)).status == "invalid"


async def test_a_model_is_told_only_the_callers_taste(plex, model, media):
    await media.value("rate_title", ANN, title="alien", score=9)
    await media.value("remember_preference", BOB, subject="Bill Murray", feeling="likes")
    model.script("Try Galaxy Quest.")
    await media.ask("I am bored", caller=ANN)
    prompt = model.requests[0]["messages"][0]["content"]
    assert "Alien (1979)" in prompt
    assert "Bill Murray" not in prompt


async def test_forgetting_erases_only_the_callers_taste(plex, media):
    for caller in (ANN, BOB):
        await media.value("rate_title", caller, title="Alien", score=9)
        await media.value("remember_preference", caller, subject="Bill Murray", feeling="likes")
    assert "Erased 1" in await media.value("forget_preferences", ANN, subject="Alien")
    assert "Erased 1" in (await media.ask("forget my preferences", caller=ANN)).answer
    assert (
        await media.ask("my preferences", caller=BOB)
    ).answer == "- Likes: Bill Murray\n- Alien (1979): 9/10"
