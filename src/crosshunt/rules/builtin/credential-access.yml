# A title completes "This process ...". After a change, run `python -m crosshunt.rules`.
title: Opens the memory of the process that holds passwords
id: 52af85d2-e2e2-5f23-886e-26d1bd6010e9
level: high
tags: [attack.t1003.001]
logsource: {product: windows, category: process_access}
detection:
  selection:
    TargetImage|endswith: '\lsass.exe'
    GrantedAccess|re|i: '[13579bdf][0-9a-f]$'
  ordinary:
    SourceImage: ['C:\Windows\System32\csrss.exe', 'C:\Windows\System32\wininit.exe', 'C:\Windows\System32\lsass.exe', 'C:\Windows\System32\services.exe', 'C:\ProgramData\Microsoft\Windows Defender\Platform\\*\MsMpEng.exe',
      'C:\Program Files\Windows Defender\MsMpEng.exe', 'C:\Windows\Sysmon*.exe']
  condition: 'selection and not ordinary'
falsepositives: [Security products]
---
title: Starts a thread in the process that holds passwords
id: 04813dfb-6b08-5a8e-b3cd-8e837862b78c
level: high
tags: [attack.t1003.001, attack.t1055]
logsource: {product: windows, category: create_remote_thread}
detection:
  selection:
    TargetImage|endswith: '\lsass.exe'
  condition: selection
falsepositives: [Security products]
---
title: Asks for a memory dump of the kind that yields passwords
id: 8a168533-2a28-5ff3-b369-fe514a028980
level: high
tags: [attack.t1003.001]
logsource: {product: windows, category: command}
detection:
  selection:
    Command|contains: [comsvcs, 'sekurlsa::', lsass, minidumpwritedump, out-minidump]
    Command|re|i: 'comsvcs.{0,20}(minidump|#)|sekurlsa::|minidumpwritedump|out-minidump|(dump|-ma |-mm |fullmem).{0,200}lsass|lsass.{0,200}(dump|\.dmp)'
  condition: selection
falsepositives: [Authorised tests]
---
title: Dumps the memory of a process
id: 345ddd13-d6aa-57af-a0df-df1400c67fcc
level: medium
tags: [attack.t1003.001]
logsource: {product: windows, category: process_creation}
detection:
  selection:
    Image|endswith: ['\procdump.exe', '\procdump64.exe', '\rdrleakdiag.exe', '\createdump.exe', '\sqldumper.exe', '\dumpminitool.exe']
    CommandLine|re|i: '\s[-/](m[am]|fullmemdmp|-?f(ull)?)\b|0x0?1100'
  condition: selection
falsepositives: [Support staff who study a crash]
---
title: Writes a dump of the process that holds passwords
id: 524a75bf-9087-5bb0-a270-45c460368608
level: high
tags: [attack.t1003.001]
logsource: {product: windows, category: file_event}
detection:
  selection:
    TargetFilename|contains: '\lsass'
    TargetFilename|endswith: [.dmp, .dump, .zip, .bin]
  condition: selection
falsepositives: [A crash of that process]
---
title: Saves a registry hive that holds password hashes
id: 6bb33aa4-1d25-545b-b6ed-9dcf2caac6ae
level: high
tags: [attack.t1003.002, attack.t1003.004]
logsource: {product: windows, category: process_creation}
detection:
  selection:
    Image|endswith: '\reg.exe'
    CommandLine|re|i: '\s(save|export)\s+"?(hklm|hkey_local_machine)\\(sam|security|system)\\?"?(\s|$)'
  condition: selection
falsepositives: [Backup software]
---
title: Names the file of the local accounts' password hashes
id: 0b4c39f7-f398-5917-bb5e-96ed5562d491
level: high
tags: [attack.t1003.002]
logsource: {product: windows, category: command}
detection:
  selection:
    Command|contains: ['\config\sam', '\config\security', '/config/sam', 'lsadump::sam']
    Command|re|i: 'config[\\/](sam|security)\b|lsadump'
  condition: selection
falsepositives: [Backup software]
---
title: Opens the registry hive of password hashes
id: 65bdaf38-a4af-54a9-befa-2c70964c8e62
level: medium
tags: [attack.t1003.002]
logsource: {product: windows, service: security}
detection:
  selection:
    EventID: [4656, 4663]
    ObjectType: Key
    ObjectName|startswith: ['\REGISTRY\MACHINE\SAM', '\REGISTRY\MACHINE\SECURITY']
  ordinary:
    ProcessName|endswith: ['\lsass.exe', '\svchost.exe', '\services.exe', '\wmiprvse.exe', '\tiworker.exe', '\msmpeng.exe']
  condition: 'selection and not ordinary'
falsepositives: [Security products]
---
title: Reads the secrets of the Local Security Authority
id: 9ff4e9db-820c-51f7-96fd-9aedb1781b0f
level: high
tags: [attack.t1003.004]
logsource: {product: windows, category: command}
detection:
  selection:
    Command|contains: ['lsadump::secrets', 'lsadump::lsa', '\policy\secrets']
  condition: selection
falsepositives: [Authorised tests]
---
title: Reads cached domain credentials
id: 53449320-175f-5823-b488-f5a5e869ffbc
level: high
tags: [attack.t1003.005]
logsource: {product: windows, category: command}
detection:
  selection:
    Command|contains: ['lsadump::cache', '\security\cache']
  condition: selection
falsepositives: [Authorised tests]
---
title: Copies Active Directory's database
id: ebfebdf8-33e8-5cb3-9172-82e0aa4abdc0
level: high
tags: [attack.t1003.003]
logsource: {product: windows, category: command}
detection:
  selection:
    Command|contains: [ntdsutil, ntds.dit]
    Command|re|i: 'ntdsutil.*\b(ifm|i)\b|ntds\.dit'
  condition: selection
falsepositives: [Backup software]
---
title: Writes a copy of Active Directory's database
id: 60879ee7-dc5a-5db6-aac6-d4ea5ad3310b
level: high
tags: [attack.t1003.003]
logsource: {product: windows, category: file_event}
detection:
  selection:
    TargetFilename|endswith: '\ntds.dit'
  ordinary:
    Image|endswith: '\lsass.exe'
  condition: 'selection and not ordinary'
falsepositives: [Backup software]
---
title: Makes or reads a shadow copy, which holds locked files
id: 5fd20035-2ff3-5af4-9e3f-537db03f7a58
level: medium
tags: [attack.t1003.003, attack.t1003.002]
logsource: {product: windows, category: command}
detection:
  selection:
    Command|contains: [vssadmin, shadowcopy, diskshadow, esentutl]
    Command|re|i: 'vssadmin.*create\s+shadow|shadowcopy.{0,30}create|harddiskvolumeshadowcopy|diskshadow.*[-/]s|esentutl.*[-/]vss'
  condition: selection
falsepositives: [Backup software]
---
title: Asks for the directory to be replicated, and is no domain controller
id: 3ed2b7c4-9235-5b0f-9bea-87ece100dd46
level: high
tags: [attack.t1003.006]
logsource: {product: windows, category: directory_replication}
detection:
  selection:
    EventID|exists: true
  condition: selection
falsepositives: [Services that synchronise passwords]
---
title: Asks a domain controller for password hashes
id: 85461330-26ec-5093-9cae-2e6f017a9c3f
level: high
tags: [attack.t1003.006]
logsource: {product: windows, category: command}
detection:
  selection:
    Command|contains: [dcsync, get-adreplaccount]
  condition: selection
falsepositives: [Authorised tests]
---
title: Runs a tool that steals credentials
id: be3f5dcb-78ad-595d-8a9e-a8e56c0cc39b
level: high
tags: [attack.t1003]
logsource: {product: windows, category: command}
detection:
  selection:
    Command|contains: [mimikatz, 'lsadump::', 'privilege::debug', 'token::elevate', 'dpapi::', pypykatz, lazagne, gsecdump, pwdump, secretsdump]
  condition: selection
falsepositives: [Authorised tests]
---
title: Asks for service tickets whose passwords can be cracked
id: 40079741-cffd-5c56-ab3a-bdab15d2be22
level: high
tags: [attack.t1558.003]
logsource: {product: windows, category: command}
detection:
  selection:
    Command|contains: [kerberoast, KerberosRequestorSecurityToken]
  condition: selection
falsepositives: [Authorised tests]
---
title: Lists the accounts that run services
id: 44beae64-deb8-5456-8597-cba338f6b31e
level: medium
tags: [attack.t1558.003]
logsource: {product: windows, category: process_creation}
detection:
  selection:
    Image|endswith: '\setspn.exe'
    CommandLine|re|i: '\s[-/]q\s'
  condition: selection
falsepositives: [Administrators and their scripts]
---
title: Asks for the tickets of accounts that need no pre-authentication
id: 848bd52b-4b88-5813-880e-00f9c2557873
level: high
tags: [attack.t1558.004]
logsource: {product: windows, category: command}
detection:
  selection:
    Command|contains: [asreproast, getnpusers]
  condition: selection
falsepositives: [Authorised tests]
---
title: Forges, takes or injects a Kerberos ticket
id: 06722b03-1e08-5890-85d9-d0927b547957
level: high
tags: [attack.t1558, attack.t1550.003]
logsource: {product: windows, category: command}
detection:
  selection:
    Command|contains: ['kerberos::', ' asktgt', ' asktgs', ' tgtdeleg', ' createnetonly', '/ticket:', .kirbi, rubeus]
  condition: selection
falsepositives: [Authorised tests]
---
title: Gets a service ticket with weak encryption
id: add9db55-3b57-5352-9505-71fa21e11388
level: low
tags: [attack.t1558.003]
logsource: {product: windows, service: security}
detection:
  selection:
    EventID: 4769
    TicketEncryptionType: 23
    Status: 0
  ordinary:
    - ServiceName|endswith: $
    - ServiceName: krbtgt
  condition: 'selection and not ordinary'
falsepositives: [Old systems]
---
title: Gets a ticket without pre-authentication
id: d9b0a65d-269f-531a-85c2-ed990f28e3a7
level: medium
tags: [attack.t1558.004]
logsource: {product: windows, service: security}
detection:
  selection:
    EventID: 4768
    PreAuthType: 0
    Status: 0
  condition: selection
falsepositives: [Old systems]
---
title: Speaks Kerberos itself, where Windows would do it
id: 76591f86-4d44-592a-8e02-d645277b74ff
level: low
tags: [attack.t1558]
logsource: {product: windows, category: network_connection}
detection:
  selection:
    DestinationPort: 88
    Initiated: true
  ordinary:
    Image|endswith: ['\lsass.exe', '\svchost.exe']
  condition: 'selection and not ordinary'
falsepositives: [Browsers and Java]
---
title: Reads Windows' store of saved passwords
id: 98f4ed4a-367f-57c3-83d5-aa5638740333
level: medium
tags: [attack.t1555.004]
logsource: {product: windows, category: command}
detection:
  selection:
    Command|contains: [vaultcmd, cmdkey, keymgr, passwordvault, 'vault::', vaultcredential]
    Command|re|i: 'vaultcmd.*/list|cmdkey.*/l|krshowkeymgr|passwordvault|vault::|vaultcredential'
  condition: selection
falsepositives: [Administrators and their scripts]
---
title: Loads the library for saved passwords into a script host
id: 627391a9-11c3-5a7e-acc1-f7fe5d45a88a
level: medium
tags: [attack.t1555.004]
logsource: {product: windows, category: image_load}
detection:
  selection:
    ImageLoaded|endswith: '\vaultcli.dll'
    Image|endswith: ['\cmd.exe', '\powershell.exe', '\pwsh.exe', '\wscript.exe', '\cscript.exe', '\mshta.exe', '\rundll32.exe', '\regsvr32.exe']
  condition: selection
falsepositives: [Administrators and their scripts]
---
title: Names a browser's file of passwords or cookies
id: 99abd8f2-37ab-5eb0-be68-8ed34a1e75e8
level: high
tags: [attack.t1555.003]
logsource: {category: command}
detection:
  selection:
    Command|contains: ['\Login Data', logins.json, key4.db, '\Network\Cookies', cookies.sqlite]
  condition: selection
falsepositives: [Backup software]
---
title: Shows saved wireless passwords
id: d6e8e20d-2b3b-561a-8adc-a2f033614cc6
level: medium
tags: [attack.t1555]
logsource: {product: windows, category: process_creation}
detection:
  selection:
    Image|endswith: '\netsh.exe'
    CommandLine|contains|all: [wlan, key=clear]
  condition: selection
falsepositives: [Administrators and their scripts]
---
title: Searches files for passwords
id: 3e40b04c-38aa-5fe0-af83-9cb10dcd6227
level: medium
tags: [attack.t1552.001]
logsource: {category: command}
detection:
  selection:
    Command|contains: [passw, unattend.xml, consolehost_history]
    Command|re|i: '(findstr|select-string|grep)\b.{0,120}passw|unattend\.xml|consolehost_history'
  condition: selection
falsepositives: [Administrators and their scripts]
---
title: Searches the registry for passwords
id: 19e19a5d-b8e8-5ace-a570-be2e602381ea
level: medium
tags: [attack.t1552.002]
logsource: {product: windows, category: process_creation}
detection:
  selection:
    Image|endswith: '\reg.exe'
    CommandLine|re|i: '\squery\s.*(passw|putty\\sessions|vnc)'
  condition: selection
falsepositives: [Administrators and their scripts]
---
title: Looks for passwords in Group Policy
id: f8db90ef-235f-5517-8b3c-dda2c24eecfb
level: high
tags: [attack.t1552.006]
logsource: {product: windows, category: command}
detection:
  selection:
    Command|contains: [cpassword, gpppassword]
  condition: selection
falsepositives: [Authorised tests]
---
title: Exports or searches for private keys
id: 90f17fbb-ee4a-5f33-8816-75f4ac1c9a30
level: medium
tags: [attack.t1552.004]
logsource: {product: windows, category: command}
detection:
  selection:
    Command|contains: [export-pfxcertificate, exportpfx, 'crypto::certificates', '\*.pfx', '\*.key', '\*.ppk']
  condition: selection
falsepositives: [Administrators and their scripts]
---
title: Records keystrokes
id: c0e876a3-4b80-5f5d-a663-a7c23e685e30
level: high
tags: [attack.t1056.001]
logsource: {product: windows, category: command}
detection:
  selection:
    Command|contains: [getasynckeystate, getkeyboardstate, setwindowshookex]
  condition: selection
falsepositives: [Accessibility tools]
---
title: Shows a prompt for credentials
id: 37e7ba3a-0577-57a1-94fd-94b8469f8e49
level: medium
tags: [attack.t1056.002]
logsource: {product: windows, category: command}
detection:
  selection:
    Command|contains: [promptforcredential, creduipromptfor]
  condition: selection
falsepositives: [Administrators and their scripts]
---
title: Captures network traffic
id: 22022c25-d303-5e3d-8352-42eaba09577b
level: medium
tags: [attack.t1040]
logsource: {category: command}
detection:
  selection:
    Command|contains: [netsh, pktmon, tshark, tcpdump, dumpcap, add-neteventpacketcapture]
    Command|re|i: 'netsh.*trace\s+start|pktmon.*start|(tshark|tcpdump|dumpcap)(\.exe)?"?\s|add-neteventpacketcapture'
  condition: selection
falsepositives: [Administrators and their scripts]
---
title: Answers name lookups to catch credentials
id: 5fcfcb91-0a40-5f23-9080-69dc3e72ae67
level: high
tags: [attack.t1557.001]
logsource: {category: command}
detection:
  selection:
    Command|contains: [inveigh, ntlmrelayx, responder.py, responder.exe]
  condition: selection
falsepositives: [Authorised tests]
---
title: Has Windows keep passwords in clear text
id: f303ac37-66d7-594f-98a7-828b9936fa9c
level: high
tags: [attack.t1003.001, attack.t1112]
logsource: {product: windows, category: registry_set}
detection:
  selection:
    TargetObject|contains: '\WDigest\UseLogonCredential'
  ordinary:
    Details: [DWORD (0x00000000), '0']
  condition: 'selection and not ordinary'
falsepositives: [Old applications]
---
title: Adds a library that sees every password
id: 947a1de2-b446-52b0-a61e-53fe29735442
level: high
tags: [attack.t1556.002, attack.t1547.005]
logsource: {product: windows, category: registry_set}
detection:
  selection:
    TargetObject|contains: ['\Lsa\Notification Packages', '\Lsa\Security Packages', '\Lsa\Authentication Packages', '\Lsa\OSConfig\Security Packages']
  ordinary:
    Image|endswith: '\lsass.exe'
  condition: 'selection and not ordinary'
falsepositives: [Password policy products]
---
title: Fails to log on
id: 212900b9-f919-51af-aa58-ec3adcb0a10f
name: crosshunt_failed_logon
level: informational
logsource: {product: windows, category: logon_failure}
detection:
  selection:
    Account|exists: true
  condition: selection
---
title: Fails to log on as many accounts from one place
id: 878c5ce3-e83e-59e3-877b-828c1cfd9460
level: high
tags: [attack.t1110.003]
correlation:
  type: value_count
  rules: [crosshunt_failed_logon]
  group-by: [Computer, Origin]
  timespan: 10m
  condition:
    field: Account
    gte: 5
falsepositives: [A gateway that many users share]
---
title: Fails to log on many times as one account
id: b953d812-3c14-5062-a2b0-2b1597391864
level: medium
tags: [attack.t1110.001]
correlation:
  type: event_count
  rules: [crosshunt_failed_logon]
  group-by: [Computer, Account]
  timespan: 5m
  condition:
    gte: 10
falsepositives: [A service with an old password]
---
title: Registers a machine as a domain controller
id: 554486e5-1837-5846-94bf-c576667d5cd4
level: high
tags: [attack.t1207]
logsource: {product: windows, service: security}
detection:
  selection:
    EventID: 4742
    ServicePrincipalNames|contains: ['GC/', E3514235-4B06-11D1-AB04-00C04FC2DCD2]
  ordinary:
    SubjectUserName|endswith: $
  condition: 'selection and not ordinary'
falsepositives: [A new domain controller]
---
title: Reads the domain's key for protected data
id: 537e20f4-cd02-5a90-801a-5e62f654de83
level: medium
tags: [attack.t1003.004]
logsource: {product: windows, service: security}
detection:
  selection:
    EventID: 4662
    ObjectType: SecretObject
    ObjectName|contains: BCKUPKEY
  condition: selection
falsepositives: [Backup software]
---
title: Names the file of password hashes
id: 2a4861a3-df69-5f16-a01b-1f9a75cf6452
level: medium
tags: [attack.t1003.008]
logsource: {product: unix, category: process_creation}
detection:
  selection:
    CommandLine|contains: ['/etc/shadow', '/etc/master.passwd']
  condition: selection
falsepositives: [Administrators and their scripts]
---
title: Names a private SSH key
id: 7863f5a8-27d3-5711-85eb-c83f7f6a571f
level: medium
tags: [attack.t1552.004]
logsource: {product: unix, category: process_creation}
detection:
  selection:
    Image|endswith: ['/cat', '/cp', '/tar', '/base64', '/scp', '/find']
    CommandLine|contains: ['.ssh/id_', id_rsa]
  condition: selection
falsepositives: [Administrators and their scripts]
