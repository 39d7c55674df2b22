from urllib.parse import quote, unquote, urlsplit

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sightloop.core.errors import InputError
from sightloop.stream.address import parse_address
from sightloop.stream.source import parse_source


@pytest.mark.parametrize(
    ("url", "identity"),
    [
        ("rtsp://me:s3cret@camera.example:554/live", "rtsp://camera.example:554/live"),
        (" RTSP://me:s3cret@[::1]/live\n", "rtsp://[::1]/live"),
        ("http://camera.example/v?channel=2&loginpas=s3cret", "http://camera.example/v?channel=2&***"),
        ("http://camera.example/v?channel=1;password=s3cret", "http://camera.example/v?***"),
        ("http://camera.example/v?s3cret", "http://camera.example/v?***"),
        ("rtsp://camera.example/user=me_password=s3cret_channel=1", "rtsp://camera.example/user=me_password=***"),
    ],
)
def test_secrets_are_not_shown(url, identity):
    address = parse_address(url)
    assert address.identity == identity
    assert str(address) == "/".join(identity.split("/")[:3])
    assert "s3cret" not in repr(address)
    assert "s3cret" in address.url


@pytest.mark.parametrize("password", ["s3#cret", "s3/cret", "s3?cret", "s3@cret", "s3%cret", "12/s3cret"])
def test_an_ambiguous_url_is_refused_without_being_repeated(password):
    with pytest.raises(InputError, match="ambiguous") as refusal:
        parse_address(f"rtsp://me:{password}@camera.example/live")
    assert "cret" not in str(refusal.value)


@pytest.mark.parametrize(
    "name",
    [
        "rtsp:/me:s3cret@camera.example",
        "ftp://me:s3cret@camera.example",
        "rtsp://me:s3cret",
        "rtsps:/camera.example:7441/s3cret",
        "me:s3cret@cam",
        "camera.example/v?user=me&pwd=s3cret",
    ],
)
def test_a_mistyped_url_keeps_its_password(name):
    with pytest.raises(InputError) as refusal:
        parse_source(name)
    assert "s3cret" not in str(refusal.value)


@given(st.text(st.characters(codec="utf-8"), min_size=1))
def test_any_password_is_encoded_exactly_once(password):
    apart = parse_address("rtsp://camera.example/live", "me", password)
    inside = parse_address(f"rtsp://me:{quote(password, safe='')}@camera.example/live")
    assert apart == inside
    assert unquote(urlsplit(apart.url).password) == password
    assert apart.identity == "rtsp://camera.example/live"
