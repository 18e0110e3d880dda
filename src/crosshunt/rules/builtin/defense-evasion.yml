# A title completes "This process ...". After a change, run `python -m crosshunt.rules`.
title: Runs an HTML application through a signed Windows program
id: 48508023-eb04-5a8e-a3e1-377178a66467
level: medium
tags: [attack.t1218.005]
logsource: {product: windows, category: process_creation}
detection:
  selection:
    Image|endswith: '\mshta.exe'
  condition: selection
falsepositives: [Old business applications]
---
title: Has mshta run code from the web or the command line
id: 1803dfff-429b-54fe-b936-064768b0c983
level: high
tags: [attack.t1218.005]
logsource: {product: windows, category: process_creation}
detection:
  selection:
    Image|endswith: '\mshta.exe'
    CommandLine|contains: [http, 'script:', 'about:']
  condition: selection
falsepositives: [Authorised tests]
---
title: Registers a remote or scripted component
id: d02f823e-8b0e-5a42-b0c8-674653d220af
level: high
tags: [attack.t1218.010]
logsource: {product: windows, category: process_creation}
detection:
  selection:
    Image|endswith: '\regsvr32.exe'
    CommandLine|contains: [scrobj, http, .sct]
  condition: selection
falsepositives: [Authorised tests]
---
title: Registers a library from a folder that users can write
id: 1f425fae-b7fe-5ed0-a721-8fb5decc7697
level: medium
tags: [attack.t1218.010]
logsource: {product: windows, category: process_creation}
detection:
  selection:
    Image|endswith: '\regsvr32.exe'
    CommandLine|contains: ['\Users\', '\Temp\', '\ProgramData\', '\PerfLogs\', '\Windows\Tasks\', '%temp%', '%appdata%', '%public%']
  condition: selection
falsepositives: [Installers and updates]
---
title: Has rundll32 run a script or start another program
id: 123434d5-fb5e-5d35-a5f6-2efa64df0344
level: high
tags: [attack.t1218.011]
logsource: {product: windows, category: process_creation}
detection:
  selection:
    Image|endswith: '\rundll32.exe'
    CommandLine|contains: ['javascript:', 'vbscript:', RunHTMLApplication, LaunchINFSection, RegisterOCX, RouteTheCall, LaunchApplication, ShellExec_RunDLL, ',#']
  condition: selection
falsepositives: [Authorised tests]
---
title: Has rundll32 run a library that users can write
id: 9f750130-8d7d-5d04-9849-899fc468953d
level: medium
tags: [attack.t1218.011]
logsource: {product: windows, category: process_creation}
detection:
  selection:
    Image|endswith: '\rundll32.exe'
    CommandLine|contains: ['\Users\', '\Temp\', '\ProgramData\', '\PerfLogs\', '\Windows\Tasks\', '%temp%', '%appdata%', '%public%', FileProtocolHandler, OpenURL, InstallHinfSection]
  condition: selection
falsepositives: [Installers and updates]
---
title: Installs a package from the web
id: 5f1e6d3c-5c40-50c1-b9a1-ed7aa12da108
level: high
tags: [attack.t1218.007]
logsource: {product: windows, category: process_creation}
detection:
  selection:
    Image|endswith: '\msiexec.exe'
    CommandLine|contains: ['http://', 'https://']
  condition: selection
falsepositives: [Management tools]
---
title: Has msiexec run a library
id: 8bfac25f-3f53-5615-9bbe-85baf0a1d1f4
level: medium
tags: [attack.t1218.007]
logsource: {product: windows, category: process_creation}
detection:
  selection:
    Image|endswith: '\msiexec.exe'
    CommandLine|re|i: '\s[-/][yz]\s'
  condition: selection
falsepositives: [Installers and updates]
---
title: Opens a help file that may hold code
id: 78597e37-0bfc-5185-81b3-381d5dafdcef
level: medium
tags: [attack.t1218.001]
logsource: {product: windows, category: process_creation}
detection:
  selection:
    Image|endswith: '\hh.exe'
    CommandLine|contains: [http, '\Users\', '\Temp\', '\ProgramData\', '\PerfLogs\', '\Windows\Tasks\', '%temp%', '%appdata%', '%public%']
  condition: selection
falsepositives: [Help of installed programs]
---
title: Runs a Control Panel item that users can write
id: efd48352-a4ad-5cc2-9c50-06fb8e9838cf
level: medium
tags: [attack.t1218.002]
logsource: {product: windows, category: process_creation}
detection:
  selection:
    Image|endswith: ['\control.exe', '\rundll32.exe']
    CommandLine|contains: ['\Users\', '\Temp\', '\ProgramData\', '\PerfLogs\', '\Windows\Tasks\', '%temp%', '%appdata%', '%public%']
    CommandLine|contains|all: .cpl
  condition: selection
falsepositives: [Installers and updates]
---
title: Installs a connection profile, which can run commands
id: fd541b13-56a8-52be-96fe-2c27b484fd3c
level: high
tags: [attack.t1218.003]
logsource: {product: windows, category: process_creation}
detection:
  selection:
    Image|endswith: '\cmstp.exe'
    CommandLine|contains: '.inf'
  condition: selection
falsepositives: [VPN set-up]
---
title: Has InstallUtil run an assembly
id: 030c85a2-213d-5c9e-a68c-95609cd9ccd2
level: medium
tags: [attack.t1218.004]
logsource: {product: windows, category: process_creation}
detection:
  selection:
    Image|endswith: '\installutil.exe'
  condition: selection
falsepositives: [Installers and updates]
---
title: Has Regasm or Regsvcs run an assembly
id: 620e124a-4e6a-54ec-b9b4-8cd641d284ac
level: medium
tags: [attack.t1218.009]
logsource: {product: windows, category: process_creation}
detection:
  selection:
    Image|endswith: ['\regasm.exe', '\regsvcs.exe']
  condition: selection
falsepositives: [Installers and updates]
---
title: Has odbcconf load a library
id: c60b8360-395d-520b-9ac3-5c007e44579c
level: high
tags: [attack.t1218.008]
logsource: {product: windows, category: process_creation}
detection:
  selection:
    Image|endswith: '\odbcconf.exe'
    CommandLine|contains: [regsvr, .rsp]
  condition: selection
falsepositives: [Installers and updates]
---
title: Runs code through a signed program that is seldom used
id: 878dde4d-268e-5d8d-aa7b-49cbe2b2268a
level: medium
tags: [attack.t1218]
logsource: {product: windows, category: process_creation}
detection:
  selection:
    Image|endswith: ['\register-cimprovider.exe', '\infdefaultinstall.exe', '\presentationhost.exe', '\microsoft.workflow.compiler.exe', '\ieexec.exe', '\msxsl.exe', '\wuauclt.exe', '\msdt.exe', '\ttdinject.exe',
      '\tttracer.exe']
    CommandLine|re|i: '\.(dll|inf|xml|xsl|xbap)\b|http|it_browseforfile'
  condition: selection
falsepositives: [Administrators and their scripts]
---
title: Runs code through a signed Windows script
id: 58057e6f-183c-5454-b1a9-06beaa14e1f1
level: medium
tags: [attack.t1216]
logsource: {product: windows, category: command}
detection:
  selection:
    Command|contains: [pubprn.vbs, syncappvpublishingserver, manage-bde.wsf, cl_invocation.ps1]
  condition: selection
falsepositives: [Administrators and their scripts]
---
title: Runs a script inside a style sheet
id: 3a1c4f4a-df5e-5143-9a37-0e0ce743f578
level: high
tags: [attack.t1220]
logsource: {product: windows, category: process_creation}
detection:
  selection:
    Image|endswith: '\wmic.exe'
    CommandLine|re|i: '[/-]format\s*:\s*"?(https?:|\\\\|\S*\.xsl)'
  condition: selection
falsepositives: [Authorised tests]
---
title: Starts a command through another program
id: 5930ecd8-d3b5-5f66-92df-049826d73a86
level: medium
tags: [attack.t1202]
logsource: {product: windows, category: process_creation}
detection:
  selection:
    Image|endswith: ['\forfiles.exe', '\pcalua.exe', '\scriptrunner.exe']
    CommandLine|re|i: '\s[-/](c|a|appvscript)\s'
  condition: selection
falsepositives: [Administrators and their scripts]
---
title: Builds a project from a folder that users can write
id: ce7002f4-35ce-56f2-b72a-12d4b8e1e584
level: medium
tags: [attack.t1127.001]
logsource: {product: windows, category: process_creation}
detection:
  selection:
    Image|endswith: '\msbuild.exe'
    CommandLine|contains: ['\Users\', '\Temp\', '\ProgramData\', '\PerfLogs\', '\Windows\Tasks\', '%temp%', '%appdata%', '%public%', .xml]
  condition: selection
falsepositives: [Developers]
---
title: Compiles code on the machine
id: 350961e6-f164-50c1-b666-0ec02923541d
level: low
tags: [attack.t1027.004]
logsource: {product: windows, category: process_creation}
detection:
  selection:
    Image|endswith: ['\csc.exe', '\vbc.exe', '\jsc.exe']
    CommandLine|contains: ['\Users\', '\Temp\', '\ProgramData\', '\PerfLogs\', '\Windows\Tasks\', '%temp%', '%appdata%', '%public%']
  condition: selection
falsepositives: [PowerShell and .NET programs]
---
title: Passes its command in an encoded form
id: b9fea70c-edda-59ea-9f57-3f8ee0b52f44
level: medium
tags: [attack.t1027.010]
logsource: {product: windows, category: process_creation}
detection:
  selection:
    Image|endswith: ['\powershell.exe', '\pwsh.exe']
    CommandLine|re|i: '\s[-/\u2013]e(c|n[a-z]*)?\s+["\x27]?[a-z0-9+/]{8}'
  condition: selection
falsepositives: [Management tools]
---
title: Builds its command from encoded or scrambled parts
id: fbb240b8-29df-5fd1-8881-d23e0762d6ba
level: medium
tags: [attack.t1027.010]
logsource: {product: windows, category: command}
detection:
  selection:
    Command|contains: [frombase64string, -bxor, '[char]', ':~', ^]
    Command|re|i: 'frombase64string|-bxor|(\[char\].{0,12}){4}|(%\w+:~-?\d+,\d+%.{0,4}){3}|(\w\^){3}'
  condition: selection
falsepositives: [Management tools]
---
title: Decodes a file or a text
id: 9d7c1b8d-defd-5f8e-bfc7-d39f47a6f9ff
level: medium
tags: [attack.t1140]
logsource: {category: command}
detection:
  selection:
    Command|contains: [certutil, 'base64 -']
    Command|re|i: 'certutil.*[-/](de|en)code|\bbase64 (-d|--decode)'
  condition: selection
falsepositives: [Administrators and their scripts]
---
title: Hides its window
id: 5bcd6bf7-b841-52c1-88c9-2108e9de92af
level: medium
tags: [attack.t1564.003]
logsource: {product: windows, category: process_creation}
detection:
  selection:
    Image|endswith: ['\powershell.exe', '\pwsh.exe']
    CommandLine|re|i: '\s[-/]w[a-z]*\s+(h[a-z]*|1)\b'
  condition: selection
falsepositives: [Management tools]
---
title: Hides a file
id: bad977ac-d446-5743-9f05-870089e3ae27
level: low
tags: [attack.t1564.001]
logsource: {product: windows, category: process_creation}
detection:
  selection:
    Image|endswith: '\attrib.exe'
    CommandLine|contains: +h
  condition: selection
falsepositives: [Installers and updates]
---
title: Hides an account from the logon screen
id: a743630e-29d0-54e6-8747-542ee18efd6b
level: high
tags: [attack.t1564.002]
logsource: {product: windows, category: command}
detection:
  selection:
    Command|contains: 'specialaccounts\userlist'
  condition: selection
falsepositives: [Management tools]
---
title: Writes to or runs a file's hidden stream
id: eec7c481-71c8-58af-ab51-065aec0e3683
level: medium
tags: [attack.t1564.004]
logsource: {product: windows, category: command}
detection:
  selection:
    Command|contains: ['.txt:', '.log:', '.jpg:', '.png:', ' -stream ']
    Command|re|i: '\.(txt|log|jpg|png):\w+\.\w|(set|add)-content.* -stream '
  condition: selection
falsepositives: [Authorised tests]
---
title: Has a Windows program's name outside the Windows folder
id: 3072124b-1b5f-5a69-b979-8ae28475da29
level: high
tags: [attack.t1036.005]
logsource: {product: windows, category: process_creation}
detection:
  selection:
    Image|endswith: ['\svchost.exe', '\lsass.exe', '\lsm.exe', '\csrss.exe', '\services.exe', '\smss.exe', '\winlogon.exe', '\wininit.exe', '\rundll32.exe', '\taskhostw.exe', '\spoolsv.exe', '\dllhost.exe',
      '\conhost.exe']
  ordinary:
    Image|re|i: '^([a-z]:|\\\?\?\\[a-z]:)?\\(windows|systemroot)\\(system32|syswow64|winsxs)\\'
  condition: 'selection and not ordinary'
falsepositives: [Windows upgrades]
---
title: Is a Windows tool under another name
id: 9af498f1-cb83-525a-9e91-9a097793fbde
level: high
tags: [attack.t1036.003]
logsource: {product: windows, category: process_creation}
detection:
  selection:
    OriginalFileName: [cmd.exe, powershell.exe, wscript.exe, cscript.exe, mshta.exe, rundll32.exe, regsvr32.exe, certutil.exe, bitsadmin.exe, wmic.exe, msbuild.exe, reg.exe, net.exe, whoami.exe]
  ordinary:
    Image|endswith: ['\cmd.exe', '\powershell.exe', '\wscript.exe', '\cscript.exe', '\mshta.exe', '\rundll32.exe', '\regsvr32.exe', '\certutil.exe', '\bitsadmin.exe', '\wmic.exe', '\msbuild.exe', '\reg.exe',
      '\net.exe', '\whoami.exe']
  condition: 'selection and not ordinary'
falsepositives: [Installers and updates]
---
title: Copies a Windows tool elsewhere
id: 9d9304ff-905c-5ab6-919c-f8dc0eb0a5a1
level: medium
tags: [attack.t1036.003]
logsource: {product: windows, category: command}
detection:
  selection:
    Command|contains: ['\system32\', '\syswow64\']
    Command|re|i: '\b(copy|xcopy|copy-item|cp)\s.{0,60}\\(system32|syswow64)\\\S*\.exe"?\s'
  condition: selection
falsepositives: [Installers and updates]
---
title: Has a document's ending before its own
id: 5c713b09-853f-522f-b1f1-4bccfe02c4a7
level: high
tags: [attack.t1036.007]
logsource: {product: windows, category: process_creation}
detection:
  selection:
    Image|endswith: [.doc.exe, .docx.exe, .pdf.exe, .xls.exe, .xlsx.exe, .txt.exe, .jpg.exe, .png.exe, .rtf.exe]
  condition: selection
falsepositives: [Authorised tests]
---
title: Clears an event log
id: 7208035c-2139-5cf5-9fa8-9959bbd1101f
level: high
tags: [attack.t1070.001]
logsource: {product: windows, category: command}
detection:
  selection:
    Command|contains: [wevtutil, clear-eventlog, remove-eventlog, cleareventlog]
    Command|re|i: 'wevtutil(\.exe)?"?\s+(cl|clear-log)\s|(clear-?|remove-)eventlog'
  condition: selection
falsepositives: [Administrators and their scripts]
---
title: Has cleared an event log
id: 5a74f837-81e8-5c31-ab6d-4ca5e852f6d0
level: medium
tags: [attack.t1070.001]
logsource: {product: windows, category: log_clearing}
detection:
  selection:
    Name|exists: true
  condition: selection
falsepositives: [Administrators and their scripts]
---
title: Clears the shell's history
id: 5550cdf9-3910-584f-9dcb-b62072b2eaef
level: medium
tags: [attack.t1070.003]
logsource: {category: command}
detection:
  selection:
    Command|contains: [history, histfile]
    Command|re|i: 'history -c|unset histfile|\b(rm|shred|truncate|del|remove-item) .*(_history|historysavepath)|historysavestyle\s+savenothing'
  condition: selection
falsepositives: [Administrators and their scripts]
---
title: Wipes files or the record of their changes
id: 348f5d3a-7cb5-5875-a753-aebc3243402c
level: medium
tags: [attack.t1070.004]
logsource: {product: windows, category: process_creation}
detection:
  selection:
    Image|endswith: ['\sdelete.exe', '\sdelete64.exe', '\fsutil.exe', '\cipher.exe']
    CommandLine|contains: [sdelete, deletejournal, setzerodata, '/w:']
  condition: selection
falsepositives: [Administrators and their scripts]
---
title: Deletes files
id: b8b439ed-1412-504a-988e-737c80679764
level: informational
tags: [attack.t1070.004]
logsource: {product: windows, category: process_creation}
detection:
  selection:
    Image|endswith: '\cmd.exe'
    CommandLine|re|i: '\b(del|erase|rmdir|rd)\s'
  condition: selection
---
title: Sets a file's times
id: ea44c932-dbd6-539a-ac22-dd2f7856f85a
level: medium
tags: [attack.t1070.006]
logsource: {product: windows, category: command}
detection:
  selection:
    Command|contains: [.creationtime, .lastwritetime, .lastaccesstime]
    Command|re|i: 'time(utc)?\s*=[^=]'
  condition: selection
falsepositives: [Backup software]
---
title: Removes a share or its connection
id: ae003142-0e21-5b96-b26b-0735e448709e
level: low
tags: [attack.t1070.005]
logsource: {product: windows, category: process_creation}
detection:
  selection:
    Image|endswith: ['\net.exe', '\net1.exe']
    CommandLine|re|i: '\s(use|share)\s.*/d'
  condition: selection
falsepositives: [Administrators and their scripts]
---
title: Turns a defence off
id: 35e6ae01-86a7-5380-acde-5e71de6edf27
level: high
tags: [attack.t1562.001]
logsource: {product: windows, category: command}
detection:
  selection:
    Command|contains: [-mppreference, amsiutils, amsiinitfailed, amsiscanbuffer, windefend, sysmon, disableantispyware, disablerealtimemonitoring, removedefinitions, fltmc]
    Command|re|i: '(set|add)-mppreference\s.*-(disable|exclusion)|amsi(utils|initfailed|scanbuffer)|(stop|config|delete|stop-service|/im)\s+(-name\s+)?"?(windefend|sysmon)|sysmon(64)?(\.exe)?"?\s+-u|/v\s+"?disable(antispyware|realtime)|-removedefinitions|fltmc.*unload'
  condition: selection
falsepositives: [Administrators and their scripts]
---
title: Turns a part of Defender off, or makes an exception
id: 9106fe6d-4822-53fb-a8d0-79d210e5733f
level: medium
tags: [attack.t1562.001]
logsource: {product: windows, category: registry_set}
detection:
  selection:
    TargetObject|contains: ['\Windows Defender\Exclusions\', '\Windows Defender\DisableAnti', '\Real-Time Protection\Disable']
  ordinary:
    Details: DWORD (0x00000000)
    TargetObject|contains: '\Disable'
  condition: 'selection and not ordinary'
falsepositives: [Management tools]
---
title: Has turned Defender's protection off
id: 3e65e74d-3108-55d1-b572-b2297f8791bf
level: medium
tags: [attack.t1562.001]
logsource: {product: windows, service: windefend}
detection:
  selection:
    EventID: [5001, 5010, 5012]
  condition: selection
falsepositives: [Administrators and their scripts]
---
title: Turns a defence off
id: db7ca6fd-f711-59c7-9de9-0680c2f833ed
level: high
tags: [attack.t1562.001]
logsource: {product: unix, category: process_creation}
detection:
  selection:
    CommandLine|contains: ['setenforce 0', 'auditctl -e 0', 'auditctl -e0', 'stop auditd', 'auditd stop', 'stop sysmon']
  condition: selection
falsepositives: [Administrators and their scripts]
---
title: Turns logging off or redirects it
id: ccb3b899-8a39-59e0-9f57-7bd5ce92d776
level: high
tags: [attack.t1562.002]
logsource: {product: windows, category: command}
detection:
  selection:
    Command|contains: [auditpol, wevtutil, eventlog, minint, scriptblocklogging, includecmdline, logman, etwprovider]
    Command|re|i: 'auditpol.*(/clear|/remove|disable)|wevtutil(\.exe)?"?\s+(sl|set-log)\s|(stop|config|stop-service|set-service)\s+(-name\s+)?"?eventlog|services\\eventlog|control\\minint|enablescriptblocklogging|includecmdline|logman.*\s(stop|delete)\s.*-ets|etwprovider'
  condition: selection
falsepositives: [Administrators and their scripts]
---
title: Changes the settings of the event log
id: 1c9a77d5-7be9-58fe-bccb-1f9790ba2479
level: high
tags: [attack.t1562.002]
logsource: {product: windows, category: registry_event}
detection:
  selection:
    TargetObject|endswith: ['\Control\MiniNt', '\Services\EventLog\Start', '\Services\EventLog\\*\File', '\ProcessCreationIncludeCmdLine_Enabled', '\EnableScriptBlockLogging']
  ordinary:
    Details: DWORD (0x00000001)
  condition: 'selection and not ordinary'
falsepositives: [Management tools]
---
title: Stops a kind of event from being audited
id: 086c722f-789f-546f-89ee-3eae20164a3f
level: medium
tags: [attack.t1562.002]
logsource: {product: windows, service: security}
detection:
  selection:
    EventID: 4719
    AuditPolicyChanges|contains: ['%%8448', '%%8450', removed]
  condition: selection
falsepositives: [Group Policy]
---
title: Turns .NET's tracing off
id: 9276e492-ef51-53c8-b763-3de8a8670974
level: high
tags: [attack.t1562.006]
logsource: {product: windows, category: registry_set}
detection:
  selection:
    TargetObject|endswith: ETWEnabled
  condition: selection
falsepositives: [Developers]
---
title: Turns the firewall off
id: ab0b7b71-6212-5f2d-9cba-ebd445acc9e8
level: medium
tags: [attack.t1562.004]
logsource: {category: command}
detection:
  selection:
    Command|contains: [firewall, 'ufw disable', 'iptables -F']
    Command|re|i: 'netsh.*firewall.*\s(off|disable)|set-netfirewallprofile.*enabled\s+\$?false|ufw disable|stop firewalld|iptables -F'
  condition: selection
falsepositives: [Administrators and their scripts]
---
title: Opens the firewall
id: 1e9640a4-79bd-531a-b121-690276a5d0e5
level: low
tags: [attack.t1562.004]
logsource: {product: windows, category: command}
detection:
  selection:
    Command|contains: firewall
    Command|re|i: 'netsh.*firewall\s+(add|set)\s|new-netfirewallrule'
  condition: selection
falsepositives: [Installers and updates]
---
title: Has Windows start in safe mode
id: 90910c44-baed-5e59-86b2-f57720e0eb6e
level: high
tags: [attack.t1562.009]
logsource: {product: windows, category: process_creation}
detection:
  selection:
    Image|endswith: '\bcdedit.exe'
    CommandLine|contains: safeboot
  condition: selection
falsepositives: [Administrators and their scripts]
---
title: Changes the registry from the command line
id: 8b6578ff-00b2-5c83-b134-33c40748f4fa
level: low
tags: [attack.t1112]
logsource: {product: windows, category: process_creation}
detection:
  selection:
    Image|endswith: ['\reg.exe', '\regedit.exe']
    CommandLine|re|i: '\s(add|delete|import|/s)\s'
  condition: selection
falsepositives: [Installers and updates]
---
title: Changes the registry from a script
id: cedbd1eb-8c54-529e-83de-eefa4ea91ddf
level: low
tags: [attack.t1112]
logsource: {product: windows, category: command}
detection:
  selection:
    Command|contains: -itemproperty
    Command|re|i: (set|new|remove)-itemproperty.{0,40}(hk(lm|cu)|registry::)
  condition: selection
falsepositives: [Administrators and their scripts]
---
title: Weakens how logons are protected
id: a014caa6-c6f2-519d-8f90-9178c37f4604
level: medium
tags: [attack.t1112]
logsource: {product: windows, category: registry_set}
detection:
  selection:
    TargetObject|endswith: ['\Lsa\DisableRestrictedAdmin', '\Lsa\LmCompatibilityLevel', '\Lsa\RunAsPPL', '\NtlmMinClientSec', '\RestrictSendingNTLMTraffic', '\LocalAccountTokenFilterPolicy', '\DsrmAdminLogonBehavior']
  condition: selection
falsepositives: [Management tools]
---
title: Stores a long encoded text in the registry
id: b0ded72f-a341-5f8d-a119-e61d3a29eb04
level: high
tags: [attack.t1027.011, attack.t1112]
logsource: {product: windows, category: registry_set}
detection:
  selection:
    TargetObject|startswith: HK
    Details|re: '^[A-Za-z0-9+/]{500}'
  ordinary:
    Image|endswith: '\svchost.exe'
  condition: 'selection and not ordinary'
falsepositives: [Licences and caches]
---
title: Changes a file's owner or permissions
id: 2d1461b3-8048-5078-8833-8cba5db3a205
level: low
tags: [attack.t1222.001]
logsource: {product: windows, category: process_creation}
detection:
  selection:
    Image|endswith: ['\takeown.exe', '\icacls.exe', '\cacls.exe']
    CommandLine|contains: [takeown, '/grant', '/deny', '/reset', '/setowner']
  condition: selection
falsepositives: [Installers and updates]
---
title: Adds a root certificate
id: ad8436af-8567-5f1b-8f89-965b3ed57e47
level: medium
tags: [attack.t1553.004]
logsource: {product: windows, category: command}
detection:
  selection:
    Command|contains: [addstore, 'cert:\localmachine\root']
    Command|re|i: addstore.*root|import-certificate
  condition: selection
falsepositives: [Management tools]
---
title: Removes the mark of a download
id: cb83f9fd-bfa0-54c0-9845-49002609002c
level: low
tags: [attack.t1553.005]
logsource: {product: windows, category: command}
detection:
  selection:
    Command|contains: [unblock-file, ':zone.identifier']
  condition: selection
falsepositives: [Administrators and their scripts]
---
title: Pads a file
id: c17152cc-ea8d-5c7b-85af-95d2d9609da4
level: low
tags: [attack.t1027.001]
logsource: {product: unix, category: process_creation}
detection:
  selection:
    Image|endswith: '/dd'
    CommandLine|contains: ['if=/dev/zero', 'if=/dev/urandom']
  condition: selection
falsepositives: [Administrators and their scripts]
