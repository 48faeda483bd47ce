import io
import json
import zipfile

from tests.fakes.sites import Site


def zipped(name, text):
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        archive.writestr(name, text)
    return packed.getvalue()


def test_uploads_are_ingested_with_progress_searched_and_removed(serve):
    http = serve().http
    files = [
        ("café.md", "# Coffee\nbeans"),
        ("bad.zip", zipped("../a.md", "beans")),
        ("docs.zip", zipped("a.md", "tea")),
    ]
    reply = http.post(
        "/api/knowledge",
        files=[("files", file) for file in files],
        data={"collection": "kitchen"},
        headers={"Accept": "text/event-stream"},
    )
    *steps, last = [json.loads(line[6:]) for line in reply.text.splitlines() if line.startswith("data: ")]
    assert [steps[-1][key] for key in ("done", "total", "number", "sources")] == [1, 1, 3, 3]
    assert [report["added"] for report in last["reports"]] == [1, 0, 1]
    assert "leaves the archive" in last["reports"][1]["failed"][0]["reason"]

    (hit,) = http.get("/api/knowledge/search", params={"q": "beans"}).json()["hits"]
    assert hit["citation"] == "upload:café.md:1-2 (Coffee)"
    again = http.post("/api/knowledge", files={"file": files[0]}, data={"collection": "kitchen"})
    assert again.json()[0]["unchanged"] == 1
    assert http.post("/api/knowledge", files={"files": files[1]}).status_code == 400

    assert http.delete("/api/knowledge").status_code == 400
    assert http.delete("/api/knowledge", params={"source": "upload:docs.zip"}).json() == {"removed": 1}
    assert [origin["origin"] for origin in http.get("/api/knowledge").json()] == ["upload:café.md"]


def test_paths_private_addresses_and_lesser_roles_are_refused(serve, workspace, cli):
    (workspace / "a.md").write_text("apples")
    with Site({"/a.md": "apples"}) as private, Site({"/b.md": "berries"}) as allowed:
        http = serve(env={"SYNAPSE_ALLOW_PRIVATE_HOSTS": allowed.host}).http
        wanted = {str(workspace): 400, f"file://{workspace}": 400, "": 400, f"{private.url}/a.md": 403}
        wanted[f"{allowed.url}/b.md"] = 200
        assert {s: http.post("/api/knowledge", json={"source": s}).status_code for s in wanted} == wanted
    assert private.requests == []
    assert http.post("/api/knowledge", json={"path": "a.md"}).status_code == 400

    def statuses(role):
        token = json.loads(cli("token", "create", role, "--role", role, "--json").stdout)["token"]
        headers = {"Authorization": f"Bearer {token}"}
        return [
            http.request(m, "/api/knowledge", headers=headers).status_code for m in ("GET", "POST", "DELETE")
        ]

    assert statuses("requester") == [403, 403, 403]
    assert statuses("moderator") == [200, 403, 403]
