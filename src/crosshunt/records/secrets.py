"""Taking the secrets out of a command line before it is stored in a model or sent anywhere.

A secret is known by what stands before it, by the program that it is given to, or by its own shape. Where
that is in doubt it is masked. Every pattern takes time in proportion to the text.
"""

import binascii
import re
from base64 import b64decode

MASK = "<secret>"
DEEPEST_ENCODING = 3  # a script within a script within a script
LONGEST_TEXT = 1 << 16  # twice what Windows lets a command line be; the rest is dropped

# In each pattern the group `secret` is what goes. A quote that is left open takes the rest of the text.
_QUOTED = r"""\\"[^"]*"?|"(?:[^"\\]|\\.)*"?|'(?:[^']|'')*'?"""
_VALUE = rf"""(?P<secret>(?:{_QUOTED}|[^\s"'])(?:"[^"\s]*"|'[^'\s]*'|\\ |[^\s"']|["'](?=\w))*)"""
_NO_OPTION = r"(?!--?[a-z][\w-]*(?:\s|$)|/[a-z]+(?::|\s|$)|[|&<>*](?:\s|$|[|&>]))"
_WORD = rf"(?:{_QUOTED}|\S+)"
_SAME_COMMAND = r"(?:[^|\n]{0,400}?\s)?"

_NAME = (
    r"(?:pass(?:w(?:or)?ds?|phrase|code|in|out)?|pwd?|secrets?|tokens?|credentials?|creds?|auth|cookie|pin"
    r"|key|keymaterial|psk|sig|signature|sas|hash(?:es)?|ntlm|rc4|aes(?:128|256)|krbtgt|ticket|community"
    r"|session_?id|jwt|pat|(?:password|secret|token|key)[-_]?(?:text|string|value|id|base|\d))"
)
_NOT_A_NAME = r"(?<!bypass)(?<!compass)(?<!path)(?<!oldpwd)(?<!ping)(?<!spin)(?<!compat)"
_SCHEME = r"(?:(?:basic|bearer|digest|negotiate|ntlm|token|splunk|apikey|ssws)\s+)?"

_OPTION_OF = {
    r"mysql\w*|mariadb[\w-]*|7z[ar]?|(?:un|win)?rar": r"(?:-h?p)",
    r"sshpass|p[sa]exec\w*|mongo\w*|user(?:add|mod)|login|sqlcmd|osql|bcp|isql|(?:un)?zip|ipmitool"
    r"|mosquitto_\w+|certutil|security|hydra|mysql\w*": r"-p\s*(?!ort\b|ass)",
    r"schtasks|taskkill|tasklist|systeminfo|getmac|gpresult|driverquery|signtool|\w*freerdp": r"/r?p[\s:]+",
    r"redis-cli": r"-a\s+",
    r"ldap\w+|security": r"-w\s*",
    r"snmp\w+": r"-[cax]\s*",
    r"openssl|bitlocker|manage-bde": r"-(?:k|iv|rp)\s+",
    r"ssh-keygen": r"-[np]\s+",
    r"netdom": r"/p(?:assword)?[dom]:",
    r"curl": r"-b\s+",
}
"""For programs whose option for a secret has a name that says nothing, that option."""

_BY_CONTEXT = [
    r"-----BEGIN [A-Z ]{0,30}PRIVATE KEY-----(?P<secret>(?s:.*?))(?:-----END|\Z)",
    # Credentials in an address, with a scheme or as Impacket and Oracle's tools take them.
    r"://(?P<secret>[^\s/@:\"']{0,200}:[^\s\"']{1,200}|[^\s/:\"']{16,200})@",
    r"://[\w.%-]{1,100}:(?P<secret>[^\s/\d#][^\s/@]*)",  # which was cut short before its @
    r"(?<![^\s\"'])[\w.$/\\@-]{1,100}:(?!//|\\)(?P<secret>'[^']{1,200}'|[^\s]{1,200})@[\w\[]",
    rf"\b(?:sqlplus|rman|(?:exp|imp)dp)\b{_SAME_COMMAND}\w+/(?P<secret>[^\s@]+)",
    r"(?:hooks\.slack\.com/services|discord(?:app)?\.com/api/webhooks|webhook\.office\.com)/(?P<secret>[^\s\"']+)",
    r"/bot(?P<secret>[\d#]+:[\w-]{20,})",
    # Headers, and names that say what their value is.
    rf"\b(?:authorization[\"']?\s*[:=]\s*\\?[\"']?{_SCHEME}|bearer\s+){_VALUE}",
    r"\bcookie:\s*(?P<secret>[^\"'\n]+)",
    rf"{_NAME}{_NOT_A_NAME}(?:\\?[\"'])?(?:\s*=>?\s*|:(?!:|\\\w|//)\s*){_NO_OPTION}{_VALUE}",
    rf"(?<![^\s\"'])(?:--?|/)[\w.-]{{0,40}}?{_NAME}{_NOT_A_NAME}\s+{_NO_OPTION}{_VALUE}",
    rf"\b(?:setx?|setenv|config)\s+[\w./:-]{{0,80}}?{_NAME}{_NOT_A_NAME}\s+{_NO_OPTION}{_VALUE}",
    rf"\b(?:identified\s+(?:with\s+\w+\s+)?by|password)\s+(?P<secret>{_QUOTED})",
    rf"\bidentified\s+by\s+{_VALUE}",
    rf"/v\s+\S{{0,40}}?{_NAME}\"?\s{_SAME_COMMAND}/d\s+{_VALUE}",
    rf"-name\s+\S{{0,40}}?{_NAME}[\"']?\s{_SAME_COMMAND}-value\s+{_VALUE}",
    # A user's name, and then the password.
    rf"(?<!\S)(?:-u\s*|--(?:proxy-)?user[\s=]+)[\"']?[\w.@\\/$-]{{1,100}}[:%]{_VALUE}",
    rf"(?<!\S)[-/]-?u(?:ser(?:name)?)?[\s:=]{_SAME_COMMAND}[-/]p[\s:=]+{_NO_OPTION}{_VALUE}",
    rf"(?<!\S)[-/]p[\s:=]+{_NO_OPTION}{_VALUE}(?=\s{_SAME_COMMAND}[-/]-?u(?:ser(?:name)?)?[\s:=])",
    rf"\bnet1?(?:\.exe)?\"?\s+users?\s+(?:/\w+\s+)*{_WORD}\s+(?:/\w+\s+)*{_NO_OPTION}{_VALUE}",
    rf"\bnet1?(?:\.exe)?\"?\s+use\s{_SAME_COMMAND}[^\s/\\]*\\\S+\s+(?:/\S+\s+)*{_NO_OPTION}{_VALUE}",
    rf"\bhtpasswd\s+-\w*b\w*\s+(?:-\w+\s+)*(?:\S*[./]\S*\s+)?\S+\s+{_VALUE}",
    rf"\bopenssl\s+passwd\s+(?:-salt\s+\S+\s+|-\w+\s+)*{_VALUE}",
    # Scripts.
    rf"convertto-securestring\s+(?:-\w+\s+)*{_VALUE}",
    r"(?P<secret>\"[^\"]{1,200}\"|'[^']{1,200}'|(?<!\S)\S{1,200})\s*\|\s*convertto-securestring",
    rf"(?:credential|\.login|\.logonuser)(?:\]::new)?\s*\([^,()]{{1,200}},\s*{_VALUE}",
    rf"\.(?:set|change)password\s*\(\s*{_VALUE}",
    r"\b(?:echo|printf)\s+(?P<secret>[^|\n]{1,200}?)\s*\|\s*"
    r"(?=sudo\s+-\w*s\b|(?:sudo\s+)?(?:chpasswd|passwd|smbpasswd|kinit|su|cryptsetup)\b|[^|\n]{0,200}-stdin\b)",
    *(
        rf"\b(?:{programs})(?:\.exe)?[\"']?\s{_SAME_COMMAND}{option}{_NO_OPTION}{_VALUE}"
        for programs, option in _OPTION_OF.items()
    ),
]
_BY_SHAPE = (
    r"(?<![a-z0-9])(?:"
    r"eyJ[\w-]{8,}\.[\w.#-]{8,}"  # a JSON web token
    r"|(?:AKIA|ASIA)[A-Z0-9#]{12,}|AIza[\w-]{30,}"  # keys of AWS and Google
    r"|(?:gh[pousr]|github_pat|glpat|xox[a-z]|[sr]k|hf|npm|pypi|dop_v1|shpat)[-_][\w#-]{16,}|hv[sb]\.[\w-]{16,}"
    r"|\$(?:[156y]|2[aby]|apr1|argon2\w+|krb5\w+)\$[^\s\"']{8,}"  # a hash of a password
    r"|[0-9a-f]{32,}"
    r")"
)
_PATTERNS = [re.compile(text, re.IGNORECASE) for text in (*_BY_CONTEXT, f"(?P<secret>{_BY_SHAPE})")]
_BASE64 = re.compile(r"(?<![A-Za-z0-9+/\\])[A-Za-z0-9+/]{16,}={0,2}")
_PLAIN_TEXT = re.compile(r"[^\x00-\x08\x0e-\x1f\ufffd]+")
_CHANGE_OF_KIND = re.compile(r"[a-z][A-Z0-9]|[0-9][A-Za-z]|[A-Z][0-9]")
RANDOM_CHANGES = 0.2  # for each character. Random base64 has 0.5, and a name in camel case about 0.12.
SHORTEST_RANDOM = 24


def mask_secrets(text: str, *, depth: int = DEEPEST_ENCODING) -> str:
    """`text` with each password, token, key and hash replaced by `MASK`.

    An encoded script becomes `<decoded: ...>`, masked in turn. Any other encoded text is masked whole.
    """
    text = text[:LONGEST_TEXT]
    # All patterns see the text as it was typed, since one's mask could hide what another goes by.
    spans = [(*found.span("secret"), MASK) for pattern in _PATTERNS for found in pattern.finditer(text)]
    spans += [
        (*found.span(), shown) for found in _BASE64.finditer(text) if (shown := _encoded(found[0], depth))
    ]
    pieces, done = [], 0
    for start, end, shown in sorted(spans, key=lambda span: (span[0], -span[1], span[2] != MASK)):
        if start >= done:
            pieces += [text[done:start], shown]
        done = max(done, end)
    return "".join(pieces) + text[done:]


def _encoded(word: str, depth: int) -> str | None:
    """What to show for a word of base64's alphabet, or None if it is an ordinary name or path."""
    try:
        raw = b64decode(word + "==")
    except binascii.Error:
        raw = b""
    decoded = raw.decode("utf-16-le" if raw[1:2] == b"\0" else "utf-8", errors="replace").rstrip("\ufffd")
    if len(decoded) >= len(word) // 4 and _PLAIN_TEXT.fullmatch(decoded):
        is_script = depth and re.search(r"\S[ (]\S", decoded)
        return f"<decoded: {mask_secrets(decoded, depth=depth - 1)}>" if is_script else MASK
    changes = len(_CHANGE_OF_KIND.findall(word))
    is_padded = word.endswith("==") or len(word) > 200
    return (
        MASK if len(word) >= SHORTEST_RANDOM and (is_padded or changes > RANDOM_CHANGES * len(word)) else None
    )
