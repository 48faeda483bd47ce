import numpy as np
import pytest

from synapse.embeddings.encoder import Encoder, EncoderUnavailable


@pytest.fixture(scope="module")
def encoder():
    return Encoder()


def test_like_texts_are_near_and_keep_their_order(encoder):
    disk, cake, space = encoder.encode(["how full is the disk", "bake a cake " * 400, "free disk space"])
    assert disk @ space > disk @ cake + 0.3
    assert np.linalg.norm(cake) == pytest.approx(1, abs=1e-4)


def test_each_word_gets_a_vector_in_context(encoder):
    reading = encoder.read(["restart", "nginx", "now"])
    assert reading.words.shape == (3, encoder.dimensions)
    assert reading.sentence @ encoder.encode(["restart nginx now"])[0] > 0.999


def test_odd_texts_are_encoded(encoder):
    assert np.isfinite(encoder.encode(["", "caf\udce9"])).all()
    assert encoder.encode([]).shape == (0, encoder.dimensions)
    assert not encoder.read(["word"] * 400).words[-1].any()


def test_a_missing_model_is_named(tmp_path):
    with pytest.raises(EncoderUnavailable, match=r"has no tokenizer\.json"):
        Encoder(str(tmp_path))
    with pytest.raises(EncoderUnavailable, match="not been downloaded"):
        Encoder("nobody/nothing", download=False)
