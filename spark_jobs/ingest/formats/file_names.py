"""Which names, in a folder or in an archive, are those of data."""

import re

_HIDDEN = re.compile(r"(^|/)[._~#]")
_NOT_DATA = re.compile(
    r"(~|\.(tmp|temp|part|partial|filepart|crdownload|download|inprogress|swp|bak|lock|_copying_"
    r"|crc|md5|sha1|sha256|md|toml|html|pdf|png|jpg|py|sh)"
    r"|(^|/)(readme(\.txt)?|license|thumbs\.db|desktop\.ini))$",
    re.IGNORECASE,
)


def is_hidden(path: str) -> bool:
    return _HIDDEN.search(path) is not None


def is_data(path: str) -> bool:
    return bool(path) and not is_hidden(path) and not _NOT_DATA.search(path)
