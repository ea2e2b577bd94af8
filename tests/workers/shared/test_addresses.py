import pytest

from pulumi_hypercompute.workers.shared.address import Address


@pytest.mark.parametrize(
    ("text", "target"),
    [
        (" 10.0.0.2 ", "ipv4:10.0.0.2:8470"),
        ("grpc://10.0.0.2:02222", "ipv4:10.0.0.2:2222"),
        ("Worker-0.Internal:1", "dns:///worker-0.internal:1"),
        ("fd00:0::1", "ipv6:[fd00::1]:8470"),
        ("[FD00::1]:9", "ipv6:[fd00::1]:9"),
        ("unix:80", "dns:///unix:80"),
    ],
)
def test_spellings(text, target):
    assert Address.parse(text).or_port(8470).grpc_target == target


@pytest.mark.parametrize(
    "text",
    [
        "",
        ":80",
        "a:",
        "a:0",
        "a:65536",
        "a:x",
        "a b",
        "a,b",
        "http://a",
        "unix:/a",
        "10.0.0",
        "10.0.0.256",
        "[a]:1",
    ],
)
def test_what_is_no_address_is_refused(text):
    with pytest.raises(ValueError, match="host:port"):
        Address.parse(text)
