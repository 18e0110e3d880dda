"""What is known of ports."""

from crosshunt.records.ports import EPHEMERAL as EPHEMERAL
from crosshunt.records.ports import WELL_KNOWN as WELL_KNOWN

SSH, DNS = 22, 53
WEB = [80, 443]
PROXY = [3128, 8080]
LOGIN = [21, 22, 23, 2323, 3389, 5900]
# UDP services that poll and go unanswered by design: DNS, DHCP, NTP, NetBIOS, SNMP, syslog and discovery.
HOUSEKEEPING = [53, 67, 68, 123, 137, 138, 161, 162, 514, 546, 547, 1900, 3702, 5353, 5355]
# Services that any network's hosts may hold open or poll.
EVERYDAY = [
    *(25, 110, 143, 465, 587, 993, 995),  # mail
    *(5222, 5223, 5228, 1883, 8883),  # chat, push and MQTT
    *(500, 1194, 4500, 51820, 22),  # VPNs and SSH
    *(853, 3478, 3479, 3480, 3481, 3544, 5060, 5061, 19302),  # DNS over TLS, calls and NAT traversal
]
# Services through which one host runs commands on another, and their ATT&CK techniques.
REMOTE_CONTROL = {
    SSH: ("SSH", "T1021.004"),
    135: ("RPC", "T1021.003"),
    139: ("SMB", "T1021.002"),
    445: ("SMB", "T1021.002"),
    3389: ("RDP", "T1021.001"),
    5985: ("WinRM", "T1021.006"),
    5986: ("WinRM", "T1021.006"),
}
CONTROL_ONLY = [135, 3389, 5985, 5986]
# A host that answers DNS, Kerberos or LDAP is a server, however few clients the capture shows.
DIRECTORY = [53, 88, 389, 636, 3268]
