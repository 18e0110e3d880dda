# A title completes "This process ...". After a change, run `python -m crosshunt.rules`.
title: Packs files into an archive
id: cff929f9-89b0-534c-80d1-7433dded45a2
level: low
tags: [attack.t1560.001]
logsource: {category: process_creation}
detection:
  selection:
    - Image|endswith: ['\7z.exe', '\7za.exe', '\rar.exe', '\winrar.exe', '/7z', '/7za', '/rar']
      CommandLine|contains: ' a '
    - Image|endswith: ['\tar.exe', '/tar']
      CommandLine|re: 'tar(\.exe"?)?\s+-?[a-z]*c[a-z]* '
    - Image|endswith: ['\makecab.exe', '/zip']
    - CommandLine|contains: compress-archive
  condition: selection
falsepositives: [Backup software]
---
title: Captures the screen
id: 8c08e049-355e-5a3c-b1db-685c3c5a9675
level: medium
tags: [attack.t1113]
logsource: {product: windows, category: command}
detection:
  selection:
    Command|contains: [copyfromscreen, 'psr.exe /start', 'psr /start']
  condition: selection
falsepositives: [The help desk]
---
title: Reads the clipboard
id: d5b749b4-fb9c-5100-bb5a-8988c5c4787c
level: low
tags: [attack.t1115]
logsource: {product: windows, category: command}
detection:
  selection:
    Command|contains: [get-clipboard, 'clipboard]::gettext']
  condition: selection
falsepositives: [Administrators and their scripts]
---
title: Records sound
id: 869853ba-34e6-51b5-91ed-ed42b331fbf9
level: medium
tags: [attack.t1123]
logsource: {product: windows, category: command}
detection:
  selection:
    Command|contains: [mcisendstring, waveinopen, soundrecorder]
  condition: selection
falsepositives: [Authorised tests]
---
title: Uses the microphone or the camera
id: 6a98910c-5147-5bad-aedc-7d2368d51c1b
level: low
tags: [attack.t1123, attack.t1125]
logsource: {product: windows, category: registry_set}
detection:
  selection:
    TargetObject|endswith: ['\ConsentStore\microphone\\*\LastUsedTimeStart', '\ConsentStore\webcam\\*\LastUsedTimeStart']
  condition: selection
falsepositives: [Calls and meetings]
---
title: Exports a mailbox
id: 24a8d2c5-818b-5c2c-8577-b91038d6bd2c
level: medium
tags: [attack.t1114.002]
logsource: {product: windows, category: command}
detection:
  selection:
    Command|contains: new-mailboxexportrequest
  condition: selection
falsepositives: [Administrators and their scripts]
---
title: Uploads files
id: 3a55dc7d-e465-574a-af04-0dd216713ac0
level: medium
tags: [attack.t1567.002, attack.t1048]
logsource: {category: command}
detection:
  selection:
    Command|contains: [rclone, uploadfile, uploaddata, ' -infile ', --upload-file, ' -F file=']
    Command|re|i: 'rclone.*\s(copy|sync|move)\s|upload|-infile|file=@'
  condition: selection
falsepositives: [Backup software]
---
title: Removes the means of recovery
id: 7d31fb07-7d06-5dc1-afb2-3fe0e96314ae
level: high
tags: [attack.t1490]
logsource: {product: windows, category: command}
detection:
  selection:
    Command|contains: [vssadmin, shadowcopy, wbadmin, recoveryenabled, ignoreallfailures, disable-computerrestore]
    Command|re|i: 'vssadmin.*(delete|resize)\s|shadowcopy.{0,60}(delete|remove-)|wbadmin.*delete|recoveryenabled\s+no|ignoreallfailures|disable-computerrestore'
  condition: selection
falsepositives: [Backup software]
---
title: Stops a service or kills a process
id: aa7bf3a0-fadf-53ad-b9c3-d782ffe8b3fa
level: low
tags: [attack.t1489]
logsource: {product: windows, category: process_creation}
detection:
  selection:
    Image|endswith: ['\net.exe', '\net1.exe', '\sc.exe', '\taskkill.exe']
    CommandLine|re|i: '\sstop\s|\s/f\b'
  condition: selection
falsepositives: [Installers and updates]
---
title: Deletes an account
id: 2dc3fd2e-e91d-5ee1-bc82-15b6b1760fe0
level: low
tags: [attack.t1531]
logsource: {product: windows, category: process_creation}
detection:
  selection:
    Image|endswith: ['\net.exe', '\net1.exe']
    CommandLine|contains|all: [' user ', '/del']
  condition: selection
falsepositives: [Administrators and their scripts]
---
title: Mines a cryptocurrency
id: b32da06a-adb2-518d-be7e-7054d5992679
level: high
tags: [attack.t1496]
logsource: {category: command}
detection:
  selection:
    Command|contains: ['stratum+tcp://', 'stratum+ssl://', --donate-level]
  condition: selection
falsepositives: [Authorised tests]
