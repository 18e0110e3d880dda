# A title completes "This process ...". After a change, run `python -m crosshunt.rules`.
title: Is a shell started by a web server
id: 618c2d56-a14d-54f8-910a-f0d74326c80c
level: high
tags: [attack.t1505.003]
logsource: {category: process_creation}
detection:
  selection:
    Image|endswith: ['\cmd.exe', '\whoami.exe', '\powershell.exe', '\pwsh.exe', '/sh', '/bash', '/dash', '/zsh', '/csh', '/tcsh', '/ksh']
    ParentImage|endswith: ['\w3wp.exe', '\httpd.exe', '\nginx.exe', '\php.exe', '\php-cgi.exe', '\tomcat*.exe', '\umworkerprocess.exe', '/httpd', '/apache', '/apache2', '/nginx', '/php', '/php-fpm*', '/php-cgi',
      '/fcgiwrap', '/tomcat*']
  condition: selection
falsepositives: [Web applications that run commands]
---
title: Is a server that writes a web page with code
id: b3785a71-f6a0-5451-8dc9-93234108aaee
level: high
tags: [attack.t1505.003]
logsource: {product: windows, category: file_event}
detection:
  selection:
    Image|endswith: ['\w3wp.exe', '\httpd.exe', '\umworkerprocess.exe', '\msexchangemailboxreplication.exe']
    TargetFilename|endswith: [.aspx, .ashx, .asp, .jsp, .php]
  condition: selection
falsepositives: [Deployments]
---
title: Adds a module to a web or mail server
id: 8f70f77d-cb95-5660-ae47-7f2eb3be7473
level: medium
tags: [attack.t1505.004, attack.t1505.002]
logsource: {product: windows, category: command}
detection:
  selection:
    Command|contains: [install-transportagent, new-webglobalmodule, ' install module ', ' add module ']
  condition: selection
falsepositives: [Administrators and their scripts]
---
title: Creates or changes a scheduled task
id: 524c47a3-6e60-53c4-ba4c-2595c870be82
level: medium
tags: [attack.t1053.005]
logsource: {product: windows, category: command}
detection:
  selection:
    Command|contains: [schtasks, register-scheduledtask, set-scheduledtask, schedule.service]
    Command|re|i: 'schtasks.*[/-](create|change)|-scheduledtask|registertask'
  condition: selection
falsepositives: [Installers and updates]
---
title: Schedules a command with at
id: ddf6cf53-108b-5f83-92db-33a865d2ef7c
level: medium
tags: [attack.t1053.002]
logsource: {product: windows, category: process_creation}
detection:
  selection:
    Image|endswith: '\at.exe'
    CommandLine|re|i: '\d:\d'
  condition: selection
falsepositives: [Administrators and their scripts]
---
title: Schedules a task
id: 90567555-9233-568e-860c-1a36099953a5
level: low
tags: [attack.t1053.005]
logsource: {product: windows, category: task_creation}
detection:
  selection:
    Name|exists: true
  condition: selection
falsepositives: [Installers and updates]
---
title: Schedules a task that runs a shell, a script or a loose file
id: 634fec2a-ad27-5adf-aad6-4c0be944508d
level: high
tags: [attack.t1053.005]
logsource: {product: windows, category: task_creation}
detection:
  selection:
    Command|contains: [powershell, pwsh, cmd.exe, 'cmd /', '%comspec%', mshta, wscript, cscript, regsvr32, 'javascript:', 'vbscript:', '\Users\Public\', '\Temp\', '\PerfLogs\', '\Windows\Tasks\', '\Downloads\',
      '\Desktop\', '\$Recycle.Bin\', '\AppData\Roaming\', '%temp%']
  condition: selection
falsepositives: [Administrators and their scripts]
---
title: Creates or changes a service
id: cdb0ebb0-9afa-56f0-8226-6f346a89ecb2
level: medium
tags: [attack.t1543.003]
logsource: {product: windows, category: command}
detection:
  selection:
    Command|contains: ['sc ', sc.exe, new-service]
    Command|re|i: '\bsc(\.exe)?"?\s+(\\\\\S+\s+)?(create|config|failure|sdset)\s|new-service'
  condition: selection
falsepositives: [Installers and updates]
---
title: Installs a service
id: 4cb7d694-ab63-5444-9f7f-7dae1df23439
level: low
tags: [attack.t1543.003]
logsource: {product: windows, category: service_installation}
detection:
  selection:
    Name|exists: true
  condition: selection
falsepositives: [Installers and updates]
---
title: Installs a service that runs a shell, a script or a loose file
id: 4c661fa9-ccae-5577-ae01-d43bee9b2781
level: high
tags: [attack.t1543.003, attack.t1569.002]
logsource: {product: windows, category: service_installation}
detection:
  selection:
    - Command|contains: [powershell, pwsh, cmd.exe, 'cmd /', '%comspec%', mshta, wscript, cscript, regsvr32, 'javascript:', 'vbscript:', rundll32, '\pipe\', '\admin$', '\Users\Public\', '\Temp\', '\PerfLogs\',
        '\Windows\Tasks\', '\Downloads\', '\Desktop\', '\$Recycle.Bin\', '\AppData\Roaming\', '%temp%']
    - Command|re|i: '^"?(%systemroot%|%windir%|c:\\windows)\\[^\\]+\.exe'
  condition: selection
falsepositives: [Installers and updates]
---
title: Points a service at a shell, a script or a loose file
id: 0080c24a-d4f4-56ef-adf7-0750bcef2ac7
level: high
tags: [attack.t1543.003]
logsource: {product: windows, category: registry_set}
detection:
  selection:
    TargetObject|endswith: ['\ImagePath', '\ServiceDll', '\FailureCommand']
    Details|contains: [powershell, pwsh, cmd.exe, 'cmd /', '%comspec%', mshta, wscript, cscript, regsvr32, 'javascript:', 'vbscript:', '\Users\Public\', '\Temp\', '\PerfLogs\', '\Windows\Tasks\', '\Downloads\',
      '\Desktop\', '\$Recycle.Bin\', '\AppData\Roaming\', '%temp%']
  condition: selection
falsepositives: [Installers and updates]
---
title: Names a Run key or the Startup folder
id: 1bd14ad1-bcfe-51ef-a59a-63c5ce80a64c
level: medium
tags: [attack.t1547.001]
logsource: {product: windows, category: command}
detection:
  selection:
    Command|contains: ['\currentversion\run', '\programs\startup\']
  condition: selection
falsepositives: [Installers and updates]
---
title: Sets a Run key
id: 4f650406-0920-5ee0-a863-22689d63e521
level: low
tags: [attack.t1547.001]
logsource: {product: windows, category: registry_set}
detection:
  selection:
    TargetObject|contains: ['\CurrentVersion\Run\', '\CurrentVersion\RunOnce', '\Policies\Explorer\Run\']
  condition: selection
falsepositives: [Installers and updates]
---
title: Sets a Run key to a shell, a script or a loose file
id: a84e31c3-b822-5bce-8c43-553f9f969eb5
level: high
tags: [attack.t1547.001]
logsource: {product: windows, category: registry_set}
detection:
  selection:
    TargetObject|contains: ['\CurrentVersion\Run\', '\CurrentVersion\RunOnce', '\Policies\Explorer\Run\']
    Details|contains: [powershell, pwsh, cmd.exe, 'cmd /', '%comspec%', mshta, wscript, cscript, regsvr32, 'javascript:', 'vbscript:', '\Users\Public\', '\Temp\', '\PerfLogs\', '\Windows\Tasks\', '\Downloads\',
      '\Desktop\', '\$Recycle.Bin\', '\AppData\Roaming\', '%temp%']
  ordinary:
    Details|contains|all: ['/q /c ', OneDrive]
  condition: 'selection and not ordinary'
falsepositives: [Installers and updates]
---
title: Writes to the Startup folder
id: a7a1c74b-b50e-5299-a011-e47ad2bb0044
level: medium
tags: [attack.t1547.001]
logsource: {product: windows, category: file_event}
detection:
  selection:
    TargetFilename|contains: '\Start Menu\Programs\Startup\'
  ordinary:
    TargetFilename|endswith: '\desktop.ini'
  condition: 'selection and not ordinary'
falsepositives: [Installers and updates]
---
title: Changes what runs at logon
id: 0624c59b-238e-549b-a38c-74b8d13ac42c
level: medium
tags: [attack.t1547.004]
logsource: {product: windows, category: registry_set}
detection:
  selection:
    TargetObject|endswith: ['\Winlogon\Shell', '\Winlogon\Userinit', '\Winlogon\Notify\\*']
  condition: selection
falsepositives: [Installers and updates]
---
title: Sets a logon script
id: a8a8a7dd-ba06-59e0-8fb5-0326b8ffef21
level: high
tags: [attack.t1037.001]
logsource: {product: windows, category: registry_set}
detection:
  selection:
    TargetObject|contains: UserInitMprLogonScript
  ordinary:
    Details: [(Empty), '']
  condition: 'selection and not ordinary'
falsepositives: [Management tools]
---
title: Sets a logon script by a command
id: 8a2580b8-18a8-5ab7-bafd-3c255c8ab599
level: high
tags: [attack.t1037.001]
logsource: {product: windows, category: command}
detection:
  selection:
    Command|contains: UserInitMprLogonScript
  condition: selection
falsepositives: [Management tools]
---
title: Has a library loaded into every program
id: 4104edc0-4e7c-574a-a6d4-cdc08232d869
level: high
tags: [attack.t1546.010, attack.t1546.009]
logsource: {product: windows, category: registry_set}
detection:
  selection:
    TargetObject|contains: [AppInit_DLLs, AppCertDlls]
  ordinary:
    Details: [(Empty), '']
  condition: 'selection and not ordinary'
falsepositives: [Management tools]
---
title: Has a library loaded into every program by a command
id: 6164eda5-3182-5c0f-a1ba-bbdf6ad7e036
level: high
tags: [attack.t1546.010, attack.t1546.009]
logsource: {product: windows, category: command}
detection:
  selection:
    Command|contains: [AppInit_DLLs, AppCertDlls]
  condition: selection
falsepositives: [Management tools]
---
title: Sets a profiler that .NET programs load
id: 4981cf3b-82d6-5a42-9832-7925027b3814
level: high
tags: [attack.t1574.012]
logsource: {product: windows, category: registry_set}
detection:
  selection:
    TargetObject|contains: [COR_PROFILER, CORECLR_PROFILER]
  ordinary:
    Details: [(Empty), '']
  condition: 'selection and not ordinary'
falsepositives: [Management tools]
---
title: Sets a profiler that .NET programs load by a command
id: c683829c-998f-5291-8b1c-7590f3019f9e
level: high
tags: [attack.t1574.012]
logsource: {product: windows, category: command}
detection:
  selection:
    Command|contains: [COR_PROFILER, CORECLR_PROFILER]
  condition: selection
falsepositives: [Management tools]
---
title: Has another program start in place of one
id: af862d18-a260-5dda-80af-77267c775113
level: high
tags: [attack.t1546.012, attack.t1546.008]
logsource: {product: windows, category: registry_set}
detection:
  selection:
    TargetObject|endswith: ['\Image File Execution Options\\*\Debugger', '\SilentProcessExit\\*\MonitorProcess']
  condition: selection
falsepositives: [Developers]
---
title: Names the setting that starts a debugger with a program
id: 528b6b91-aecb-55a2-8bc2-1e69044ea603
level: medium
tags: [attack.t1546.012]
logsource: {product: windows, category: command}
detection:
  selection:
    Command|contains: ['image file execution options', silentprocessexit]
  condition: selection
falsepositives: [Developers]
---
title: Replaces a program that runs on the logon screen
id: e1abb8b4-94f7-5dd7-92f8-887f1d98fcf3
level: high
tags: [attack.t1546.008]
logsource: {product: windows, category: command}
detection:
  selection:
    Command|contains: [sethc.exe, utilman.exe, osk.exe, magnify.exe, narrator.exe, displayswitch.exe, atbroker.exe]
    Command|re|i: '\b(copy|copy-item|takeown|icacls|mklink|move|debugger)\b'
  condition: selection
falsepositives: [Authorised tests]
---
title: Points a user's COM class at a library
id: f35746b9-dea2-5f3f-a5c0-82e01a95d526
level: medium
tags: [attack.t1546.015]
logsource: {product: windows, category: registry_set}
detection:
  selection:
    TargetObject|endswith: ['_Classes\CLSID\\*\InprocServer32\(Default)', '_Classes\CLSID\\*\TreatAs\(Default)', '_Classes\CLSID\\*\ScriptletURL\(Default)']
  ordinary:
    Details|contains: ['\Microsoft\OneDrive\', '\Microsoft\Teams', '\Program Files', '\system32\']
  condition: 'selection and not ordinary'
falsepositives: [Installers and updates]
---
title: Sets a library or program that Windows starts by itself
id: b3518d55-50d6-55e8-a0ac-e4f153c99249
level: low
tags: [attack.t1547.010, attack.t1547.003, attack.t1547.014, attack.t1546.002]
logsource: {product: windows, category: registry_set}
detection:
  selection:
    TargetObject|endswith: ['\Print\Monitors\\*\Driver', '\TimeProviders\\*\DllName', '\Installed Components\\*\StubPath', '\Desktop\SCRNSAVE.EXE']
  condition: selection
falsepositives: [Installers and updates]
---
title: Adds a helper library to netsh
id: 0ef57ef0-a32f-5436-b88d-8d177e2a1b80
level: high
tags: [attack.t1546.007]
logsource: {product: windows, category: process_creation}
detection:
  selection:
    Image|endswith: '\netsh.exe'
    CommandLine|contains|all: [add, helper]
  condition: selection
falsepositives: [Installers and updates]
---
title: Installs a compatibility shim
id: bba83b75-36ed-5ad8-b2b2-f94a6dfd0b40
level: medium
tags: [attack.t1546.011]
logsource: {product: windows, category: process_creation}
detection:
  selection:
    Image|endswith: '\sdbinst.exe'
    CommandLine|contains: .sdb
  condition: selection
falsepositives: [Installers and updates]
---
title: Changes the program for a file type
id: 45e1e017-1b1b-53a3-9de7-b89648d8a3ca
level: medium
tags: [attack.t1546.001]
logsource: {product: windows, category: process_creation}
detection:
  selection:
    Image|endswith: '\cmd.exe'
    CommandLine|re|i: '\b(assoc|ftype)\s+\S+='
  condition: selection
falsepositives: [Administrators and their scripts]
---
title: Writes a PowerShell profile
id: cbb05089-75b2-544f-abec-2b53102b3b60
level: medium
tags: [attack.t1546.013]
logsource: {product: windows, category: file_event}
detection:
  selection:
    TargetFilename|endswith: ['\profile.ps1', _profile.ps1]
  condition: selection
falsepositives: [Administrators and their scripts]
---
title: Writes where Office loads templates and add-ins from
id: a752dcab-61bc-5e6d-a9db-1cb2014c246c
level: medium
tags: [attack.t1137]
logsource: {product: windows, category: file_event}
detection:
  selection:
    TargetFilename|contains: ['\Word\STARTUP\', '\XLSTART\', '\Microsoft\AddIns\', '\VbaProject.OTM']
  condition: selection
falsepositives: [Installers and updates]
---
title: Makes a WMI subscription
id: 2052f8e9-9c02-5e01-92cf-45aada14db05
level: high
tags: [attack.t1546.003]
logsource: {product: windows, category: wmi_subscription}
detection:
  selection:
    Name|exists: true
  condition: selection
falsepositives: [Management tools]
---
title: Names the classes of WMI subscriptions
id: bcc68a81-c9c2-5b5f-bbac-d065d20a1619
level: high
tags: [attack.t1546.003]
logsource: {product: windows, category: command}
detection:
  selection:
    Command|contains: [commandlineeventconsumer, activescripteventconsumer, __filtertoconsumerbinding, __eventfilter]
  condition: selection
falsepositives: [Management tools]
---
title: Runs for a WMI subscription or compiles one
id: 004882ff-8ada-579b-a36a-76e541c63152
level: medium
tags: [attack.t1546.003, attack.t1047]
logsource: {product: windows, category: process_creation}
detection:
  selection:
    Image|endswith: ['\scrcons.exe', '\mofcomp.exe']
  condition: selection
falsepositives: [Management tools]
---
title: Creates an account
id: 9e00c396-4e53-5e1f-ba95-6c288cfc9a7a
level: medium
tags: [attack.t1136.001]
logsource: {product: windows, category: command}
detection:
  selection:
    Command|contains: [' user ', new-localuser, new-aduser]
    Command|re|i: '\bnet1?(\.exe)?"?\s+user\s.*/add|new-(local|ad)user'
  condition: selection
falsepositives: [Administrators and their scripts]
---
title: Creates a user account
id: 60140d97-1c0f-5ae1-bffc-5a8440e798aa
level: low
tags: [attack.t1136]
logsource: {product: windows, service: security}
detection:
  selection:
    EventID: 4720
  condition: selection
falsepositives: [Administrators and their scripts]
---
title: Gives a user's account the name of a machine's
id: 29d40fc9-142d-5574-a363-1826fa3fd26d
level: high
tags: [attack.t1136, attack.t1036]
logsource: {product: windows, service: security}
detection:
  selection:
    EventID: [4720, 4781]
    TargetUserName|endswith: $
  condition: selection
falsepositives: [Authorised tests]
---
title: Changes an account's groups or password
id: d5816b8a-b6bb-52bf-9d83-1c46f5fee0fc
level: medium
tags: [attack.t1098]
logsource: {product: windows, category: command}
detection:
  selection:
    Command|contains: ['group ', add-localgroupmember, add-adgroupmember, '/active:yes', set-adaccountpassword]
    Command|re|i: '\bnet1?(\.exe)?"?\s+(local)?group\s.*/add|add-(local|ad)groupmember|/active:yes|set-adaccountpassword'
  condition: selection
falsepositives: [Administrators and their scripts]
---
title: Adds a member to a group of administrators
id: ba2e14da-56bc-58dc-b03b-8ccd25d35a37
level: medium
tags: [attack.t1098]
logsource: {product: windows, service: security}
detection:
  selection:
    EventID: [4728, 4732, 4756]
    TargetSid|endswith: ['-512', '-518', '-519', '-520', '-544', '-548', '-549', '-551', '-555']
  condition: selection
falsepositives: [Administrators and their scripts]
---
title: Changes who may act for an account, or its identities
id: b985a111-eec7-5f52-8ff8-6cdc18c7d3e4
level: high
tags: [attack.t1098]
logsource: {product: windows, service: security}
detection:
  selection:
    EventID: 5136
    AttributeLDAPDisplayName: [msDS-AllowedToActOnBehalfOfOtherIdentity, msDS-AllowedToDelegateTo, msDS-KeyCredentialLink, sIDHistory]
  ordinary:
    SubjectUserName|endswith: $
  condition: 'selection and not ordinary'
falsepositives: [Administrators and their scripts]
---
title: Changes the permissions of an object in the directory
id: c41c06fb-3a46-5d54-8003-d77099803991
level: medium
tags: [attack.t1222.001, attack.t1098]
logsource: {product: windows, service: security}
detection:
  selection:
    EventID: 5136
    AttributeLDAPDisplayName: nTSecurityDescriptor
  condition: selection
falsepositives: [Administrators and their scripts]
---
title: Changes a Group Policy
id: af20953c-f1bf-5e6c-8cd2-a2807045c968
level: low
tags: [attack.t1484.001]
logsource: {product: windows, service: security}
detection:
  selection:
    EventID: 5136
    ObjectClass: groupPolicyContainer
  condition: selection
falsepositives: [Administrators and their scripts]
---
title: Gives an account another's identity
id: b216d889-b0b6-5cb4-9b0c-21dbcf83f437
level: high
tags: [attack.t1134.005]
logsource: {product: windows, service: security}
detection:
  selection:
    EventID: [4765, 4766]
  condition: selection
falsepositives: [Moves between domains]
---
title: Sets the password of the directory's restore mode
id: a06d6014-e47c-5e1c-b125-cb8e03c7a0b3
level: high
tags: [attack.t1098]
logsource: {product: windows, service: security}
detection:
  selection:
    EventID: 4794
  condition: selection
falsepositives: [Administrators and their scripts]
---
title: Creates a trust with another domain
id: 15526677-7e3c-545e-b745-e495bbdc39dc
level: medium
tags: [attack.t1484.002]
logsource: {product: windows, service: security}
detection:
  selection:
    EventID: 4706
  condition: selection
falsepositives: [Administrators and their scripts]
---
title: Creates an account
id: fa9209ae-3616-5fd2-85fc-71d9b53eb28a
level: medium
tags: [attack.t1136.001]
logsource: {product: unix, category: process_creation}
detection:
  selection:
    Image|endswith: ['/useradd', '/adduser']
  condition: selection
falsepositives: [Administrators and their scripts]
---
title: Changes an account's groups or password
id: d47ba9cf-abe8-553e-8145-5c52b5160fb4
level: low
tags: [attack.t1098]
logsource: {product: unix, category: process_creation}
detection:
  selection:
    Image|endswith: ['/usermod', '/passwd', '/chpasswd']
  condition: selection
falsepositives: [Administrators and their scripts]
---
title: Changes what cron runs
id: 5844bf6e-4d26-5900-b7b5-eec012672ed2
level: medium
tags: [attack.t1053.003]
logsource: {product: unix, category: process_creation}
detection:
  selection:
    - Image|endswith: '/crontab'
      CommandLine|re: 'crontab ([^-]|-([^l]|$))'
    - CommandLine|contains: ['>/etc/cron', '> /etc/cron']
  condition: selection
falsepositives: [Administrators and their scripts]
---
title: Enables a systemd service
id: a7e372c5-5c47-5456-a064-789af71e2c25
level: low
tags: [attack.t1543.002]
logsource: {product: unix, category: process_creation}
detection:
  selection:
    Image|endswith: '/systemctl'
    CommandLine|contains: ' enable '
  condition: selection
falsepositives: [Installers and updates]
---
title: Writes to a shell's start-up file
id: 5da31a70-500e-51a7-9e43-e0fb1609e34c
level: medium
tags: [attack.t1546.004]
logsource: {product: unix, category: process_creation}
detection:
  selection:
    CommandLine|contains: [.bashrc, .bash_profile, .zshrc, '/etc/profile', .profile]
    CommandLine|re|i: '(>|tee( -a)?) ?\S*(\.bashrc|\.bash_profile|\.zshrc|/etc/profile|\.profile)'
  condition: selection
falsepositives: [Installers and updates]
---
title: Names the keys that may log in by SSH
id: 41638103-1482-5047-8837-2336d0646b7f
level: medium
tags: [attack.t1098.004]
logsource: {product: unix, category: process_creation}
detection:
  selection:
    CommandLine|contains: authorized_keys
  condition: selection
falsepositives: [Administrators and their scripts]
---
title: Has a library loaded into other programs
id: 0be2073d-6845-5332-833c-4e6a2fa50f1f
level: medium
tags: [attack.t1574.006]
logsource: {product: unix, category: process_creation}
detection:
  selection:
    CommandLine|contains: ['/etc/ld.so.preload', LD_PRELOAD=]
  condition: selection
falsepositives: [Developers]
