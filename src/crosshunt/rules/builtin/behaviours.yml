# Signs in all that one process did. They suggest techniques for a finding, and are not matches.
# They need no events, so they also serve ADAPT's matrices. `rules/names.py` explains the fields.
# A title completes "This process ...". After a change, run `python -m crosshunt.rules`.
title: Has read the memory of the process that holds passwords
id: 74f9ccc6-46d8-528a-bed1-54d4ef499b36
level: high
tags: [attack.t1003.001]
logsource: {product: windows, category: behaviour}
detection:
  selection_1:
    Events|contains: ' ACCESS_CREDENTIALS '
  selection_2:
    Events|contains: [' READ_PROCESS ', ' MODIFY_PROCESS ', ' CREATE_REMOTE_THREAD ']
  condition: 'all of selection_*'
---
title: Opens a store of credentials with broad rights
id: cca2d33b-539a-5444-9da5-f7ac5048d675
level: informational
tags: [attack.t1003]
logsource: {product: windows, category: behaviour}
detection:
  selection:
    Events|contains: ' ACCESS_CREDENTIALS '
  condition: selection
---
title: Opens a file of passwords or private keys
id: 7cfd9c36-ed08-594b-808c-b8e43a8f6a0a
level: informational
tags: [attack.t1552.001]
logsource: {product: unix, category: behaviour}
detection:
  selection:
    Events|contains: ' ACCESS_CREDENTIALS '
  condition: selection
---
title: Writes to a place from which programs start by themselves
id: 620f10e9-547c-5c80-869d-e6a1a390634a
level: low
tags: [attack.t1547]
logsource: {category: behaviour}
detection:
  selection:
    Events|contains: ' WRITE_AUTOSTART '
  condition: selection
---
title: Loads a kernel module
id: fc4c4e58-c39b-56d2-8afd-799036978861
level: low
tags: [attack.t1547.006]
logsource: {product: unix, category: behaviour}
detection:
  selection:
    Events|contains: ' LOAD_KERNEL_MODULE '
  condition: selection
---
title: Starts a thread in another process
id: ea185d16-4f12-512b-be47-219636ab5c9c
level: low
tags: [attack.t1055]
logsource: {product: windows, category: behaviour}
detection:
  selection:
    Events|contains: ' CREATE_REMOTE_THREAD '
  condition: selection
---
title: No longer matches its file on disk
id: c9c134a2-0f4b-592c-ae79-f820e9862f8b
level: low
tags: [attack.t1055.012]
logsource: {product: windows, category: behaviour}
detection:
  selection:
    Events|contains: ' TAMPER '
  condition: selection
---
title: Contacts a great many ports
id: 261f169b-6fc4-5e7a-8665-02ea2dc2cabe
level: medium
tags: [attack.t1046]
logsource: {category: behaviour}
detection:
  selection:
    Ports|gte: 50
  condition: selection
---
title: Talks on a web port
id: 9997e6a2-42f2-508f-ad98-e89206eda0ec
level: informational
tags: [attack.t1071.001]
logsource: {category: behaviour}
detection:
  selection:
    Peers|contains: [' 80 ', ' 443 ', ' 8080 ', ' 8443 ']
  condition: selection
---
title: Talks on a high port that no common service uses
id: 7d4bef64-0e6c-5334-b3ab-89b8475954d4
level: informational
tags: [attack.t1571]
logsource: {category: behaviour}
detection:
  selection:
    OddPorts|gte: 1
  condition: selection
---
title: Talks on the SSH port
id: 4d2a2458-7dcb-51da-a2bb-4fb44a5822a6
level: informational
tags: [attack.t1021.004]
logsource: {product: unix, category: behaviour}
detection:
  selection:
    Peers|contains: ' 22 '
  condition: selection
---
title: Talks on the Remote Desktop port
id: 71f0583d-481e-5c22-8030-c1811ed9e0a4
level: informational
tags: [attack.t1021.001]
logsource: {product: windows, category: behaviour}
detection:
  selection:
    Peers|contains: ' 3389 '
  condition: selection
---
title: Connects out and writes a program or script
id: d701b398-f394-5938-a443-494ea0ce6940
level: informational
tags: [attack.t1105]
logsource: {category: behaviour}
detection:
  selection_1:
    Events|contains: ' CONNECT '
  selection_2:
    Events|contains: ' WRITE_PROGRAM '
  condition: 'all of selection_*'
---
title: Reads files and sends data
id: 3ee99f05-de7f-510f-87c7-f06e6eed948e
level: informational
tags: [attack.t1041]
logsource: {category: behaviour}
detection:
  selection_1:
    Events|contains: ' READ '
  selection_2:
    Events|contains: ' CONNECT '
  selection_3:
    Events|contains: [' SENDTO ', ' SENDMSG ']
  condition: 'all of selection_*'
---
title: Changes a file's attributes and executes a program
id: 5dbbabd5-98ee-51dd-8b1e-3b221a835541
level: informational
tags: [attack.t1222.002]
logsource: {product: unix, category: behaviour}
detection:
  selection_1:
    Events|contains: ' MODIFY_FILE_ATTRIBUTES '
  selection_2:
    Events|contains: ' EXECUTE '
  condition: 'all of selection_*'
---
title: Renames a file, forks and executes a program
id: dd84eb20-7316-5e80-b923-1bc5d44c4657
level: informational
tags: [attack.t1036.003]
logsource: {product: unix, category: behaviour}
detection:
  selection_1:
    Events|contains: ' RENAME '
  selection_2:
    Events|contains: [' FORK ', ' CLONE ']
  selection_3:
    Events|contains: ' EXECUTE '
  condition: 'all of selection_*'
---
title: Changes its user and executes a program
id: 153e7f27-7f93-51ad-8517-59a861a01be0
level: informational
tags: [attack.t1548]
logsource: {category: behaviour}
detection:
  selection_1:
    Events|contains: ' CHANGE_PRINCIPAL '
  selection_2:
    Events|contains: ' EXECUTE '
  condition: 'all of selection_*'
---
title: Writes files and deletes files
id: ca4ab2a3-4481-5fd8-a169-0138034935a0
level: informational
tags: [attack.t1070.004]
logsource: {category: behaviour}
detection:
  selection_1:
    Events|contains: ' UNLINK '
  selection_2:
    Events|contains: ' WRITE '
  condition: 'all of selection_*'
---
title: Writes to a file's hidden stream
id: 444ce517-e170-5265-a883-81e0d925bfd6
level: informational
tags: [attack.t1564.004]
logsource: {product: windows, category: behaviour}
detection:
  selection:
    Events|contains: ' WRITE_STREAM '
  condition: selection
---
title: Reads a disk directly
id: 2b29012d-f7b2-5688-a827-c221d7f4809e
level: informational
tags: [attack.t1006]
logsource: {product: windows, category: behaviour}
detection:
  selection:
    Events|contains: ' READ_DEVICE '
  condition: selection
---
title: Starts a service
id: 4e471d6b-1523-5605-9112-817b4c8309aa
level: informational
tags: [attack.t1569.002]
logsource: {product: windows, category: behaviour}
detection:
  selection:
    Events|contains: ' STARTSERVICE '
  condition: selection
---
title: Makes a file in memory and executes a program
id: 0931951a-caf0-5292-befd-f6047447cae7
level: informational
tags: [attack.t1620]
logsource: {product: unix, category: behaviour}
detection:
  selection_1:
    Events|contains: ' SHM '
  selection_2:
    Events|contains: ' EXECUTE '
  condition: 'all of selection_*'
---
title: Runs a Unix shell
id: d7b1d4e0-05e0-51e2-9a6f-93ce9e21c496
level: low
tags: [attack.t1623.001]
logsource: {product: android, category: behaviour}
detection:
  selection:
    Image|endswith: ['/su', '/sh', '/toybox', '/busybox']
  condition: selection
---
title: Connects out, writes a file and loads code
id: 86513c7a-34cd-52d5-8a5e-2fa5b8e788c6
level: informational
tags: [attack.t1407]
logsource: {product: android, category: behaviour}
detection:
  selection_1:
    Events|contains: ' CONNECT '
  selection_2:
    Events|contains: ' WRITE '
  selection_3:
    Events|contains: [' LOADLIBRARY ', ' MMAP ', ' EXECUTE ']
  condition: 'all of selection_*'
---
title: Talks on a web port
id: d9cd4ff1-fc2b-5c1d-a352-03f391bd8596
level: informational
tags: [attack.t1437.001]
logsource: {product: android, category: behaviour}
detection:
  selection:
    Peers|contains: [' 80 ', ' 443 ', ' 8080 ', ' 8443 ']
  condition: selection
---
title: Reads files and connects out
id: b4e1751c-921a-5a1b-8e51-26ed3757b4df
level: informational
tags: [attack.t1646]
logsource: {product: android, category: behaviour}
detection:
  selection_1:
    Events|contains: ' READ '
  selection_2:
    Events|contains: [' CONNECT ', ' SENDTO ', ' SENDMSG ']
  condition: 'all of selection_*'
---
title: Writes files and deletes files
id: afa8d5d5-8769-5400-8836-83dc4f3bd837
level: informational
tags: [attack.t1630.002]
logsource: {product: android, category: behaviour}
detection:
  selection_1:
    Events|contains: ' UNLINK '
  selection_2:
    Events|contains: ' WRITE '
  condition: 'all of selection_*'
---
title: Looks at files and opens them
id: 885bf3a6-5704-56f8-9f91-dbef033574a0
level: informational
tags: [attack.t1420]
logsource: {product: android, category: behaviour}
detection:
  selection_1:
    Events|contains: ' CHECK_FILE_ATTRIBUTES '
  selection_2:
    Events|contains: ' OPEN '
  condition: 'all of selection_*'
