"""A network camera's address, which may hold a password anywhere but in its host and port."""

import os
import re
from urllib.parse import quote, unquote, urlsplit

from fisheye_pose3d.errors import InputError

PASSWORD_VARIABLE = "FISHEYE_POSE3D_PASSWORD"
_SCHEMES = ("rtsp", "rtsps", "http", "https")


def is_address(text: str) -> bool:
    return bool(re.match(r"\s*\w+://", text))


class Address:
    """As text, it is only the scheme, host and port: many cameras take the password in the path or query."""

    def __init__(self, text: str) -> None:
        try:
            self._parts = parts = urlsplit(text.strip())
            # With an @ further on, the password was cut at a /, ? or #, and its start taken for the host.
            readable = (
                parts.hostname and parts.port != 0 and "@" not in parts.path + parts.query + parts.fragment
            )
        except ValueError:
            readable = False
        if not readable:
            raise InputError(
                "the camera's address is not like rtsp://user:password@host:554/path; in a password or a "
                "path, write / as %2F, ? as %3F, # as %23, @ as %40, [ as %5B and ] as %5D"
            )
        if parts.scheme not in _SCHEMES:
            raise InputError(f"{self}: an address must start with {', '.join(_SCHEMES)}")

    def __repr__(self) -> str:
        return f"{self._parts.scheme}://{self.host}"

    @property
    def host(self) -> str:
        """With the port."""
        return self._parts.netloc.rpartition("@")[2]

    @property
    def uses_tls(self) -> bool:
        return self._parts.scheme in ("rtsps", "https")

    @property
    def password(self) -> str:
        """The one after the user's name, or else the environment's."""
        return unquote(self._parts.password or "") or os.environ.get(PASSWORD_VARIABLE, "")

    @property
    def url_without_password(self) -> str:
        return self._url("")

    @property
    def secret_url(self) -> str:
        """For FFmpeg alone."""
        return self._url(f":{quote(self.password, safe='')}")

    def _url(self, after_user: str) -> str:
        user = self._parts.username
        return self._parts._replace(netloc=f"{user}{after_user}@{self.host}" if user else self.host).geturl()


def address_in(argument: str) -> str:
    """The part that looks like an address, even a mistyped one, and so may hold a password. Else empty."""
    return found[0] if (found := re.search(r"\w+:/.*|[^=]+:.*@.*", argument, re.DOTALL)) else ""


def without_addresses(message: str, arguments: list[str]) -> str:
    """For messages that repeat an argument, which may be an address that is mistyped or misplaced."""
    for address in filter(None, map(address_in, arguments)):
        for form in (address, repr(address)[1:-1], os.path.normpath(address)):
            message = message.replace(form, "<address>")
    return message
