"""What an error of hdfs-native means. It has only its text, which holds the server's trace."""

import re

from spark_jobs.errors import EbblineError, InputError, TransientError

_COLOURS_AND_ARROWS = re.compile(r"\s*\x1b\[31m↳\x1b\[0m")
_WRAPPING = re.compile(r'^\w+\("(?:[\w.$]+", ")?|^.*HdfsObjectStore error: |"\)$')
_LOG_IN = "Run `kinit`, or set kerberos.keytab."
_CURES = {
    r"GSS_S_NO_CRED|No Kerberos credentials": f"there is no Kerberos ticket. {_LOG_IN}",
    r"CREDENTIALS_EXPIRED|Ticket expired": f"the Kerberos ticket has expired. {_LOG_IN}",
    r"InvalidToken": "the delegation token has expired or was cancelled. Start the run again.",
    r"libgssapi": "Kerberos needs libgssapi_krb5. Install libgssapi-krb5-2, or krb5-libs.",
    r"SIMPLE authentication is not enabled": (
        "it uses Kerberos. Set HADOOP_CONF_DIR to the folder with its core-site.xml."
    ),
}
_LASTING = re.compile(
    r"AccessControl|AuthorizationException|QuotaExceeded|ParentNotDirectory|InvalidPath"
    r"|GSSAPI|SASL|SaslException|permission denied"
)


def failure(error: Exception, url: str) -> EbblineError:
    text = _COLOURS_AND_ARROWS.sub(":", str(error))
    for pattern, cure in _CURES.items():
        if re.search(pattern, text):
            return InputError(f"{url}: {cure}")
    if "All DataNodes failed" in text:
        return TransientError(
            f"{url}: no DataNode has a sound copy of a block. Check it with `hdfs fsck`."
        )
    if "StandbyException" in text:
        return TransientError(f"{url}: no NameNode is active.")
    if "SafeModeException" in text:
        return TransientError(f"{url}: the NameNode is in safe mode.")
    if "GSSAPI" in text:
        reason = text.rpartition(": ")[2].rstrip('")')
        kind = TransientError if "Cannot contact any KDC" in text else InputError
        return kind(f"{url}: Kerberos failed: {reason}.")
    first_line = re.split(r"\\n|\n", text)[0]
    reason = _WRAPPING.sub("", first_line).replace('\\"', '"').rstrip(".")[:300]
    if "Permission denied" in reason:
        who_and_where = reason.rpartition("Permission denied")[2]
        return InputError(f"{url}: permission denied{who_and_where}. Ask its owner for access.")
    return (InputError if _LASTING.search(first_line) else TransientError)(f"{url}: {reason}.")
