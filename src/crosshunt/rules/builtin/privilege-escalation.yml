# A title completes "This process ...". After a change, run `python -m crosshunt.rules`.
title: Redirects what a program that elevates itself will start
id: 63601086-ecc5-5df8-8fb0-3ad833bb28df
level: high
tags: [attack.t1548.002]
logsource: {product: windows, category: registry_set}
detection:
  selection:
    TargetObject|contains: ['\ms-settings\shell\open\command', '\mscfile\shell\open\command', '\exefile\shell\runas\command', '\Folder\shell\open\command']
  ordinary:
    Image|endswith: ['\tiworker.exe', '\poqexec.exe']
  condition: 'selection and not ordinary'
falsepositives: [Authorised tests]
---
title: Names a key by which the consent prompt is bypassed
id: 8545028d-2f86-50fa-82a4-e3634f690125
level: high
tags: [attack.t1548.002]
logsource: {product: windows, category: command}
detection:
  selection:
    Command|contains: ['\ms-settings\shell\open\command', '\mscfile\shell\open\command', '\exefile\shell\runas\command', '\Folder\shell\open\command']
  condition: selection
falsepositives: [Authorised tests]
---
title: Is a shell started by a program that elevates itself
id: c2c905fb-b143-5a96-942a-2ac20f4e727a
level: high
tags: [attack.t1548.002]
logsource: {product: windows, category: process_creation}
detection:
  selection:
    Image|endswith: ['\cmd.exe', '\powershell.exe', '\pwsh.exe', '\wscript.exe', '\cscript.exe', '\mshta.exe', '\rundll32.exe', '\regsvr32.exe']
    ParentImage|endswith: ['\fodhelper.exe', '\computerdefaults.exe', '\eventvwr.exe', '\sdclt.exe', '\wsreset.exe', '\slui.exe', '\changepk.exe', '\compmgmtlauncher.exe']
  condition: selection
falsepositives: [Authorised tests]
---
title: Turns the consent prompt off
id: dcf2e241-ba82-5ab3-8264-01e7219f2d66
level: medium
tags: [attack.t1548.002, attack.t1112]
logsource: {product: windows, category: registry_set}
detection:
  selection:
    TargetObject|endswith: ['\EnableLUA', '\ConsentPromptBehaviorAdmin']
    Details: [DWORD (0x00000000), '0']
  condition: selection
falsepositives: [Management tools]
---
title: Takes another process's token
id: d714efd3-f859-519c-91ef-7328e96699ee
level: high
tags: [attack.t1134.001]
logsource: {product: windows, category: command}
detection:
  selection:
    Command|contains: [duplicatetokenex, impersonateloggedonuser, impersonatenamedpipeclient, createprocesswithtoken, 'getsystem ', 'get-system ']
  condition: selection
falsepositives: [Authorised tests]
---
title: Writes to a pipe, as when a service is made to lend its token
id: 8f8308e7-d0aa-5003-bd68-50dc157a30ab
level: high
tags: [attack.t1134.001]
logsource: {product: windows, category: process_creation}
detection:
  selection:
    Image|endswith: '\cmd.exe'
    CommandLine|contains|all: [echo, '>', '\pipe\']
  condition: selection
falsepositives: [Authorised tests]
---
title: Starts a program as another user
id: 02e70cf4-c577-5d73-8cb9-26b6e1a42a2f
level: low
tags: [attack.t1134.002]
logsource: {product: windows, category: process_creation}
detection:
  selection:
    Image|endswith: '\runas.exe'
  condition: selection
falsepositives: [Administrators and their scripts]
---
title: Starts a thread in another process
id: c48e6fab-dc69-5cf5-97cd-65bcfeff5ac7
level: medium
tags: [attack.t1055]
logsource: {product: windows, category: create_remote_thread}
detection:
  selection:
    TargetImage|exists: true
  ordinary:
    SourceImage|endswith: ['\csrss.exe', '\wininit.exe', '\winlogon.exe', '\services.exe', '\dwm.exe']
  condition: 'selection and not ordinary'
falsepositives: [Security products]
---
title: Makes another process load a library
id: ed06d732-1d3d-59c5-9f5c-ba19c9bc6dc1
level: high
tags: [attack.t1055.001]
logsource: {product: windows, category: create_remote_thread}
detection:
  selection:
    StartFunction|startswith: LoadLibrary
  condition: selection
falsepositives: [Security products]
---
title: Takes the right to write to another process, from code that is in no file
id: b21c491d-6b73-5814-b0a4-359880b32918
level: medium
tags: [attack.t1055]
logsource: {product: windows, category: process_access}
detection:
  selection:
    CallTrace|contains: UNKNOWN(0000
    GrantedAccess|re|i: '[2367abef][0-9a-f]$'
  condition: selection
falsepositives: [Programs that compile code as they run]
---
title: No longer matches its file on disk
id: 94f060a0-052a-51b5-93e4-6b283327f6c9
level: medium
tags: [attack.t1055.012]
logsource: {product: windows, category: process_tampering}
detection:
  selection:
    Image|exists: true
  condition: selection
falsepositives: [Browsers and updaters]
---
title: Writes code into another process
id: b7b95f72-e99a-5dc5-b18f-d9a1bf16d6a6
level: high
tags: [attack.t1055]
logsource: {product: windows, category: command}
detection:
  selection:
    Command|contains: [createremotethread, writeprocessmemory, virtualallocex, queueuserapc]
  condition: selection
falsepositives: [Developers]
---
title: Injects a library through a signed Windows program
id: b9b6e1c4-8a89-589b-a645-7d53f75e61df
level: high
tags: [attack.t1055.001, attack.t1218.013]
logsource: {product: windows, category: process_creation}
detection:
  selection:
    Image|endswith: '\mavinject.exe'
    CommandLine|contains: injectrunning
  condition: selection
falsepositives: [App-V]
---
title: Starts a program with no arguments that never runs so
id: 35fc8749-2165-58ee-85af-031c86c311dc
level: medium
tags: [attack.t1055]
logsource: {product: windows, category: process_creation}
detection:
  selection:
    Image|endswith: ['\rundll32.exe', '\regsvr32.exe', '\dllhost.exe', '\svchost.exe', '\werfault.exe', '\regasm.exe', '\regsvcs.exe']
    CommandLine|re|i: '^\s*"?[^\s"]*"?\s*$'
  condition: selection
falsepositives: [Installers and updates]
---
title: Loads an unsigned library from a folder that users can write, into a Windows program
id: 453ad1a9-271d-5431-b39e-26b780c32f09
level: medium
tags: [attack.t1574.001]
logsource: {product: windows, category: image_load}
detection:
  selection:
    Signed: false
    Image|startswith: 'C:\Windows\'
    ImageLoaded|contains: ['\Users\', '\Temp\', '\ProgramData\', '\PerfLogs\', '\Windows\Tasks\']
  condition: selection
falsepositives: [Installers and updates]
---
title: Writes a library into one of Windows' own folders
id: dda58c6a-33cb-5ef1-b5dd-e7931966c39e
level: medium
tags: [attack.t1574.001]
logsource: {product: windows, category: file_event}
detection:
  selection:
    TargetFilename|endswith: .dll
    TargetFilename|re|i: '^c:\\windows\\(system32|syswow64)(\\wbem)?\\[^\\]+$'
  ordinary:
    Image|endswith: ['\tiworker.exe', '\poqexec.exe', '\msiexec.exe', '\drvinst.exe', '\trustedinstaller.exe', '\svchost.exe']
  condition: 'selection and not ordinary'
falsepositives: [Installers and updates]
---
title: Loads a driver that is unsigned or lies in a folder that users can write
id: 35ee72c2-88a0-50aa-9402-63014b2f35e7
level: medium
tags: [attack.t1068, attack.t1014]
logsource: {product: windows, category: driver_load}
detection:
  selection:
    - Signed: false
    - ImageLoaded|contains: ['\Users\', '\Temp\']
  condition: selection
falsepositives: [Hardware tools]
---
title: Lets a program run with its owner's rights
id: eee2c6d5-ca6e-51f2-9c59-d92bcc5a0411
level: medium
tags: [attack.t1548.001]
logsource: {product: unix, category: process_creation}
detection:
  selection:
    Image|endswith: '/chmod'
    CommandLine|re|i: '\s([ugoa]*\+[rwx]*s|0?[246][0-7]{3}\s)'
  condition: selection
falsepositives: [Installers and updates]
---
title: Runs a command through sudo
id: 877d5b6e-1cfc-5e59-923e-139849ca58e1
level: informational
tags: [attack.t1548.003]
logsource: {product: unix, category: process_creation}
detection:
  selection:
    Image|endswith: '/sudo'
  condition: selection
