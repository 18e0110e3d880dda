# A title completes "This process ...". After a change, run `python -m crosshunt.rules`.
title: Uses another machine's administrative share
id: f4d34495-c566-5254-8756-1e0805e5d904
level: medium
tags: [attack.t1021.002]
logsource: {product: windows, category: command}
detection:
  selection:
    Command|contains: ['\admin$', '\c$', '\ipc$']
    Command|re|i: '\\\\[^\\ ]+\\(admin|c|ipc)\$'
  condition: selection
falsepositives: [Administrators and their scripts]
---
title: Writes a program or script to an administrative share
id: 0c464f28-b7ef-59ff-8978-683c913e3df7
level: high
tags: [attack.t1021.002, attack.t1570]
logsource: {product: windows, service: security}
detection:
  selection:
    EventID: 5145
    ShareName|endswith: ['\ADMIN$', '\C$']
    RelativeTargetName|endswith: [.exe, .dll, .bat, .ps1, .vbs, .hta]
    AccessList|contains: ['%%4417', WriteData]
  condition: selection
falsepositives: [Management tools]
---
title: Opens an administrative share
id: 50333f92-1651-504a-a0d3-0f025364dd24
level: low
tags: [attack.t1021.002]
logsource: {product: windows, service: security}
detection:
  selection:
    EventID: 5140
    ShareName|endswith: ['\ADMIN$', '\C$']
  ordinary:
    SubjectUserName|endswith: $
  condition: 'selection and not ordinary'
falsepositives: [Administrators and their scripts]
---
title: Controls services or tasks from another machine
id: bb402664-2131-5c29-a1db-960366420f38
level: medium
tags: [attack.t1021.002, attack.t1569.002]
logsource: {product: windows, service: security}
detection:
  selection:
    EventID: 5145
    ShareName|endswith: '\IPC$'
    RelativeTargetName: [svcctl, atsvc]
  ordinary:
    SubjectUserName|endswith: $
  condition: 'selection and not ordinary'
falsepositives: [Management tools]
---
title: Opens a pipe by which a server is made to authenticate
id: 282df372-8401-5d6d-8255-64cfe6bca6e1
level: medium
tags: [attack.t1187]
logsource: {product: windows, service: security}
detection:
  selection:
    EventID: 5145
    ShareName|endswith: '\IPC$'
    RelativeTargetName: [efsrpc, netdfs, FssagentRpc]
  ordinary:
    SubjectUserName|endswith: $
  condition: 'selection and not ordinary'
falsepositives: [Print servers]
---
title: Is the system writing a program for another machine
id: d5fde215-47da-5fa0-8be5-2dd44d9a3923
level: medium
tags: [attack.t1570, attack.t1021.002]
logsource: {product: windows, category: file_event}
detection:
  selection:
    Image: System
    TargetFilename|endswith: [.exe, .dll, .bat, .ps1, .vbs]
  condition: selection
falsepositives: [Management tools]
---
title: Sends its output to an administrative share
id: fb25dcd7-8d34-5dd0-9fde-a5543bedffcd
level: high
tags: [attack.t1021.002, attack.t1047]
logsource: {product: windows, category: process_creation}
detection:
  selection:
    Image|endswith: '\cmd.exe'
    CommandLine|re|i: '>\s*\\\\(127\.0\.0\.1|localhost)\\'
  condition: selection
falsepositives: [Authorised tests]
---
title: Controls tasks or services on another machine
id: 7b9b49e7-58a6-5994-b77c-f5244d057d27
level: medium
tags: [attack.t1021.002, attack.t1053.005]
logsource: {product: windows, category: process_creation}
detection:
  selection:
    Image|endswith: ['\schtasks.exe', '\sc.exe']
    CommandLine|re|i: '\s(/s\s+\S|\\\\\w)'
  condition: selection
falsepositives: [Administrators and their scripts]
---
title: Runs for a remote shell
id: b6149346-3a88-53b7-a199-ab507f669960
level: medium
tags: [attack.t1021.006]
logsource: {product: windows, category: process_creation}
detection:
  selection:
    - Image|endswith: ['\wsmprovhost.exe', '\winrshost.exe', '\winrs.exe']
    - ParentImage|endswith: ['\wsmprovhost.exe', '\winrshost.exe']
  condition: selection
falsepositives: [Administrators and their scripts]
---
title: Runs a command on another machine
id: dd8a095e-43ff-5c6a-a269-2077da573018
level: medium
tags: [attack.t1021.006]
logsource: {product: windows, category: command}
detection:
  selection:
    Command|contains: [enter-pssession, new-pssession, invoke-command, enable-psremoting]
    Command|re|i: '(pssession|invoke-command).{0,200}-(computername|cn)\b|enable-psremoting'
  condition: selection
falsepositives: [Administrators and their scripts]
---
title: Makes a COM object on another machine that can run commands
id: 6581010a-2c2f-584e-aec1-c7bfc5d406f2
level: high
tags: [attack.t1021.003]
logsource: {product: windows, category: command}
detection:
  selection:
    Command|contains: [mmc20.application, 9ba05972-f6a8-11cf-a442-00a0c90a8f39, c08afd90-f2a1-11d1-8455-00a0c91f3880, executeshellcommand, registerxll, executeexcel4macro]
  condition: selection
falsepositives: [Authorised tests]
---
title: Is a shell started by a console that COM started
id: 12a82d3d-e580-5786-9410-73b2e33eba44
level: medium
tags: [attack.t1021.003]
logsource: {product: windows, category: process_creation}
detection:
  selection:
    ParentImage|endswith: ['\mmc.exe', '\excel.exe']
    ParentCommandLine|contains: -Embedding
    Image|endswith: ['\cmd.exe', '\powershell.exe', '\pwsh.exe', '\wscript.exe', '\cscript.exe', '\mshta.exe', '\rundll32.exe', '\regsvr32.exe']
  condition: selection
falsepositives: [Administrators and their scripts]
---
title: Opens Remote Desktop to a named machine
id: d5bff058-84b3-5f5d-8d27-3480e3646e57
level: low
tags: [attack.t1021.001]
logsource: {product: windows, category: process_creation}
detection:
  selection:
    Image|endswith: '\mstsc.exe'
    CommandLine|contains: '/v:'
  condition: selection
falsepositives: [Administrators and their scripts]
---
title: Turns Remote Desktop on
id: b52e64db-851b-50a2-8980-8b584a0b3056
level: medium
tags: [attack.t1021.001, attack.t1112]
logsource: {product: windows, category: command}
detection:
  selection:
    Command|contains: [fdenytsconnections, setallowtsconnections]
  condition: selection
falsepositives: [Administrators and their scripts]
---
title: Allows Remote Desktop, or weakens it
id: 4a483736-4f29-5727-810f-44f8ad40b04d
level: medium
tags: [attack.t1021.001, attack.t1112]
logsource: {product: windows, category: registry_set}
detection:
  selection:
    TargetObject|endswith: ['\fDenyTSConnections', '\RDP-Tcp\UserAuthentication']
    Details: [DWORD (0x00000000), '0']
  condition: selection
falsepositives: [Administrators and their scripts]
---
title: Logs on by Remote Desktop
id: 09a8696b-ba73-525b-a112-b6f45767daae
level: informational
tags: [attack.t1021.001]
logsource: {product: windows, service: security}
detection:
  selection:
    EventID: 4624
    LogonType: 10
  condition: selection
---
title: Logs on by Remote Desktop through a tunnel
id: f6f6eafe-d3f6-5d66-9b47-e119f4bf53bc
level: high
tags: [attack.t1021.001, attack.t1572]
logsource: {product: windows, service: security}
detection:
  selection:
    EventID: 4624
    LogonType: 10
    IpAddress: [127.0.0.1, '::1']
  condition: selection
falsepositives: [Remote access gateways]
---
title: Takes over another user's session
id: df3c0686-8ca5-575d-9533-cffa4a269e19
level: high
tags: [attack.t1563.002]
logsource: {product: windows, category: process_creation}
detection:
  selection:
    Image|endswith: '\tscon.exe'
    CommandLine|re|i: '\s\d'
  condition: selection
falsepositives: [Administrators and their scripts]
---
title: Logs on with other credentials for the network
id: 92989d41-c4f1-54d4-a50c-84febcd925e6
level: medium
tags: [attack.t1550.002]
logsource: {product: windows, service: security}
detection:
  selection:
    EventID: 4624
    LogonType: 9
    LogonProcessName|startswith: seclogo
  condition: selection
falsepositives: ['runas /netonly']
---
title: Logs on with a password hash
id: fd9f7c42-3cfb-5600-bd6b-cf400ece9a44
level: high
tags: [attack.t1550.002]
logsource: {product: windows, category: command}
detection:
  selection:
    Command|contains: ['sekurlsa::pth', '/ntlm:', '/rc4:', ' -hashes ', invoke-smbexec, invoke-wmiexec]
  condition: selection
falsepositives: [Authorised tests]
