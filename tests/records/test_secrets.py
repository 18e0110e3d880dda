import gzip
from base64 import b64encode

import pytest

from crosshunt.records.secrets import MASK, mask_secrets

COMMANDS = r"""
mysql -u root -p{} shop
C:\Tools\mysqldump.exe -h db --password={} shop
sshpass -p {} ssh ann@db
"C:\Tools\PsExec64.exe" \\ws2 -u corp\ann -p {} cmd
tool.exe -p {} -u ann
net user ann {} /add
C:\Windows\system32\net1 user /add "ann lee" {}
net use Z: \\files\share {} /user:corp\ann
net use \\files\c$ /user:corp\ann {}
schtasks /create /tn x /ru ann /rp {} /tr a.exe
cmdkey /add:files /user:ann /pass:{}
wmic /node:ws2 /user:ann /password:"{} two" process list
sc create x binPath= a.exe obj= ann password= {}
reg add HKLM\Winlogon /v DefaultPassword /t REG_SZ /d {} /f
curl -u ann:{} https://example.org
curl https://ann:{}@example.org/a
curl -H "Authorization: Bearer {}" https://example.org
curl -H 'X-Api-Key: {}' https://example.org
curl -H "Cookie: a=b; sid={}" https://example.org
curl "https://example.org/?a=1&access_token={}"
curl -d "{\"user\":\"ann\",\"password\":\"{}\"}" https://example.org
curl -d '{"client_secret": "{}"}' https://example.org
smbclient //files/share -U ann%{}
secretsdump.py corp/ann:{}@dc1
sqlplus scott/{}@orcl
sqlcmd -S db -U sa -P {}
app.exe "Server=db;User Id=sa;Pwd={};"
psql -c "ALTER USER ann WITH PASSWORD '{}'"
env PGPASSWORD={} psql
export AWS_SECRET_ACCESS_KEY={}
aws configure set aws_secret_access_key {}
setx GITHUB_TOKEN {}
java -Djavax.net.ssl.keyStorePassword={} -jar a.jar
keytool -list -storepass {}
docker login -p {} registry
echo {} | docker login --password-stdin
echo ann:{} | chpasswd
echo '{}' | sudo -S id
redis-cli -h db -a {}
ldapsearch -x -D cn=ann -w {}
7z a -p{} out.7z docs
rar.exe a -hp{} out.rar docs
openssl enc -aes-256-cbc -pass pass:{}
htpasswd -bc .htpasswd ann {}
plink -pw {} ann@db
mimikatz.exe "sekurlsa::pth /user:ann /ntlm:{}"
powershell $p = ConvertTo-SecureString '{}' -AsPlainText -Force
powershell '{}' | ConvertTo-SecureString -AsPlainText
powershell New-Object Net.NetworkCredential('ann', '{}')
powershell $password = "{}"; Connect-Thing
powershell Connect-Thing -ApiKey {} -Verbose
""".strip().splitlines()


@pytest.mark.parametrize("command", COMMANDS)
def test_a_secret_goes_whether_typed_in_lower_case_or_encoded(command):
    for secret in ("hunter", "Zq7!hunter$&x"):
        typed = command.replace("{}", secret)
        encoded = [b64encode(typed.encode(encoding)).decode() for encoding in ("utf-8", "utf-16-le")]
        twice = b64encode(f"sh -c {encoded[0]}".encode()).decode()
        for text in (typed, typed.lower(), *(f"run -enc {word}" for word in (*encoded, twice))):
            masked = mask_secrets(text)
            assert MASK in masked
            assert not any(part in masked for part in ("hunter", "$&x", *encoded, twice))
    assert mask_secrets(command.replace("{}", "hunter"))[:4] == command[:4]


@pytest.mark.parametrize(
    "secret",
    [
        "AKIA" + "EXAMPLE0" * 2,
        "ghp_" + "a1B2" * 9,
        "eyJhbGciOiJub25lIn0.eyJzdWIiOiJhbm4ifQ.c2ln",
        "0123456789abcdef" * 2,
        "$6$salt$abcdefghijklmnop",
        b64encode(b"ann:a-long-password").decode(),
        b64encode(gzip.compress(b"net user ann hunter /add", mtime=0)).decode(),
    ],
)
def test_a_secret_is_known_by_its_shape(secret):
    assert mask_secrets(f"tool {secret} next") == f"tool {MASK} next"


@pytest.mark.parametrize(
    "command",
    [
        r"powershell.exe -NoProfile -ExecutionPolicy Bypass -File C:\Scripts\inventory.ps1",
        r"C:\Windows\system32\svchost.exe -k netsvcs -p -s Schedule",
        r"rundll32.exe C:\Windows\System32\comsvcs.dll, MiniDump 624 C:\Temp\lsass.dmp full",
        "net user ann /domain",
        "mkdir -p /var/lib/NetworkManager/dispatcher",
        "ssh -p 2222 ann@db cat /etc/passwd",
        "mysql -u root -p",
        "mimikatz.exe sekurlsa::logonpasswords exit",
        "curl http://10.0.0.5:8080/a.ps1",
    ],
)
def test_what_tells_an_attack_from_routine_stays(command):
    assert mask_secrets(command) == command


def test_an_encoded_script_stays_readable():
    script = b64encode("net user ann hunter /add".encode("utf-16-le")).decode()
    assert mask_secrets(f"powershell -enc {script}") == f"powershell -enc <decoded: net user ann {MASK} /add>"
