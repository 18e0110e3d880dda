# A title completes "This process ...". After a change, run `python -m crosshunt.rules`.
title: Is a shell or script host started by an Office program
id: 43f2bb42-ba59-57a3-86e8-c2c6d71e294b
level: high
tags: [attack.t1204.002]
logsource: {product: windows, category: process_creation}
detection:
  selection:
    Image|endswith: ['\cmd.exe', '\powershell.exe', '\pwsh.exe', '\wscript.exe', '\cscript.exe', '\mshta.exe', '\rundll32.exe', '\regsvr32.exe', '\certutil.exe', '\bitsadmin.exe', '\schtasks.exe', '\wmic.exe']
    ParentImage|endswith: ['\winword.exe', '\excel.exe', '\powerpnt.exe', '\outlook.exe', '\onenote.exe', '\msaccess.exe', '\mspub.exe', '\eqnedt32.exe']
  condition: selection
falsepositives: [Macros that the business uses]
---
title: Runs a script from a user's desktop, downloads or temporary folder
id: 41730344-a8e8-51cb-a61e-0a4ab2b7a935
level: medium
tags: [attack.t1204.002]
logsource: {product: windows, category: process_creation}
detection:
  selection:
    Image|endswith: ['\wscript.exe', '\cscript.exe', '\mshta.exe']
    CommandLine|contains: ['\Users\Public\', '\Temp\', '\PerfLogs\', '\Windows\Tasks\', '\Downloads\', '\Desktop\', '\$Recycle.Bin\', '\AppData\Roaming\', '%temp%']
  condition: selection
falsepositives: [Installers and updates]
---
title: Runs from a folder that is meant for data
id: 25139ef4-b141-521f-8bdb-285dcf927804
level: low
tags: [attack.t1204.002]
logsource: {product: windows, category: process_creation}
detection:
  selection:
    Image|contains: ['\Users\Public\', '\PerfLogs\', '\Windows\Tasks\', '\$Recycle.Bin\', '\Windows\Fonts\', '\Windows\Debug\', '\Downloads\', '\Desktop\']
  condition: selection
falsepositives: [Installers and updates]
---
title: Is a shell started by a script host
id: 74aebcbb-2251-5b28-8039-a04cf3e905ea
level: medium
tags: [attack.t1059]
logsource: {product: windows, category: process_creation}
detection:
  selection:
    Image|endswith: ['\cmd.exe', '\powershell.exe', '\pwsh.exe']
    ParentImage|endswith: ['\wscript.exe', '\cscript.exe', '\mshta.exe', '\regsvr32.exe', '\hh.exe', '\msbuild.exe', '\installutil.exe']
  condition: selection
falsepositives: [Logon scripts]
---
title: Starts a process through WMI
id: 7d391fbd-c18d-50ac-aa48-0cf4f91e05ac
level: medium
tags: [attack.t1047]
logsource: {product: windows, category: process_creation}
detection:
  selection:
    Image|endswith: '\wmic.exe'
    CommandLine|contains|all: [process, call, create]
  condition: selection
falsepositives: [Management tools]
---
title: Calls a method of WMI from a script
id: 47b85385-bc1e-50b7-97e4-dd204f26e72e
level: medium
tags: [attack.t1047]
logsource: {product: windows, category: command}
detection:
  selection:
    Command|contains: [invoke-wmimethod, invoke-cimmethod, '[wmiclass]']
    Command|re|i: win32_process|win32_product
  condition: selection
falsepositives: [Management tools]
---
title: Is a shell started by WMI
id: e324938f-1457-5bca-b567-ac91ed287254
level: medium
tags: [attack.t1047]
logsource: {product: windows, category: process_creation}
detection:
  selection:
    Image|endswith: ['\cmd.exe', '\powershell.exe', '\pwsh.exe', '\wscript.exe', '\cscript.exe', '\mshta.exe', '\rundll32.exe', '\regsvr32.exe']
    ParentImage|endswith: '\wmiprvse.exe'
  condition: selection
falsepositives: [Management tools]
---
title: Asks WMI on another machine
id: 444dae60-f97f-52a9-bed1-02330d7c3ec4
level: medium
tags: [attack.t1047]
logsource: {product: windows, category: process_creation}
detection:
  selection:
    Image|endswith: '\wmic.exe'
    CommandLine|contains: '/node:'
  condition: selection
falsepositives: [Administrators and their scripts]
---
title: Queries WMI
id: 705490c1-2b6f-5176-a2a8-aae00b890cfc
level: informational
tags: [attack.t1047]
logsource: {product: windows, category: process_creation}
detection:
  selection:
    Image|endswith: '\wmic.exe'
  condition: selection
---
title: Runs a command through a service
id: eadca7f9-f939-56de-a92d-651995744cd9
level: medium
tags: [attack.t1569.002, attack.t1021.002]
logsource: {product: windows, category: process_creation}
detection:
  selection:
    Image|endswith: ['\psexec.exe', '\psexec64.exe', '\paexec.exe', '\psexesvc.exe', '\remcom.exe', '\remcomsvc.exe']
  condition: selection
falsepositives: [Administrators and their scripts]
---
title: Is a shell started as a service
id: 0d64d9de-446f-5283-8065-c44f5e8c340e
level: high
tags: [attack.t1569.002]
logsource: {product: windows, category: process_creation}
detection:
  selection:
    Image|endswith: ['\cmd.exe', '\mshta.exe', '\wscript.exe', '\cscript.exe', '\powershell.exe', '\pwsh.exe']
    ParentImage|endswith: ['\services.exe', '\psexesvc.exe']
  condition: selection
falsepositives: [Installers and updates]
---
title: Starts a service
id: f21cbaee-f6b7-583a-91ab-63e1a1479b5d
level: low
tags: [attack.t1569.002]
logsource: {product: windows, category: process_creation}
detection:
  selection:
    Image|endswith: ['\sc.exe', '\net.exe', '\net1.exe']
    CommandLine|re|i: '\sstart\s+\S'
  condition: selection
falsepositives: [Administrators and their scripts]
---
title: Is a shell started by a database server
id: 76251dde-fa60-5437-bbec-b0f0675431c9
level: high
tags: [attack.t1505.001]
logsource: {product: windows, category: process_creation}
detection:
  selection:
    Image|endswith: ['\cmd.exe', '\powershell.exe', '\pwsh.exe']
    ParentImage|endswith: ['\sqlservr.exe', '\mysqld.exe', '\postgres.exe']
  condition: selection
falsepositives: [Maintenance jobs]
---
title: Runs code that it fetches or unpacks
id: 2acbd593-e2b4-5373-9802-fa09b4be5942
level: high
tags: [attack.t1059.001]
logsource: {product: windows, category: command}
detection:
  selection:
    Command|contains: [iex, invoke-expression]
    Command|re|i: '(?s)(\biex\b|invoke-expression).{0,300}(download|webclient|iwr|irm|invoke-webrequest|invoke-restmethod|frombase64|get-itemproperty|\bgp\b)|(download(string|data)|frombase64string|invoke-webrequest|\biwr\b|\birm\b).{0,600}(\biex\b|invoke-expression)'
  condition: selection
falsepositives: [Installers and updates]
---
title: Runs PowerShell inside another program
id: 88671c70-5eee-56eb-ba6c-e4c93010553a
level: medium
tags: [attack.t1059.001]
logsource: {product: windows, category: image_load}
detection:
  selection:
    ImageLoaded|endswith: ['\System.Management.Automation.dll', '\System.Management.Automation.ni.dll']
  ordinary:
    - Image|endswith: ['\powershell.exe', '\powershell_ise.exe', '\pwsh.exe', '\wsmprovhost.exe', '\mscorsvw.exe', '\sdiagnhost.exe', '\servermanager.exe', '\dsac.exe', '\mmc.exe']
    - Image|startswith: 'C:\Program Files'
  condition: 'selection and not ordinary'
falsepositives: [Management tools]
---
title: Calls Windows' functions for memory and threads from a script
id: be5d7b59-5e20-58cb-93ea-7daed664427f
level: medium
tags: [attack.t1106]
logsource: {product: windows, category: command}
detection:
  selection:
    Command|contains: [virtualalloc, getdelegateforfunctionpointer, virtualprotect, ntcreatethread]
  condition: selection
falsepositives: [Developers]
---
title: Loads a program from memory
id: b1e5cc1f-bbfa-56b2-a56e-79ac6cef0259
level: medium
tags: [attack.t1620]
logsource: {product: windows, category: command}
detection:
  selection:
    Command|contains: ['assembly]::load(', currentdomain.load(, reflectivepe]
  condition: selection
falsepositives: [Developers]
---
title: Runs PowerShell
id: 0c078104-cf83-5374-bd33-e36273e04003
level: informational
tags: [attack.t1059.001]
logsource: {product: windows, category: process_creation}
detection:
  selection:
    Image|endswith: ['\powershell.exe', '\pwsh.exe', '\powershell_ise.exe']
  condition: selection
---
title: Runs a PowerShell script
id: 88f1780d-caea-5eb2-810c-66ed4269055f
level: informational
tags: [attack.t1059.001]
logsource: {product: windows, category: ps_script}
detection:
  selection:
    ScriptBlockText|exists: true
  condition: selection
---
title: Runs the command shell
id: 430501e8-9f4d-5660-93a5-f5fda78cc81b
level: informational
tags: [attack.t1059.003]
logsource: {product: windows, category: process_creation}
detection:
  selection:
    Image|endswith: '\cmd.exe'
  condition: selection
---
title: Runs a Visual Basic script
id: 09a04e0d-6a37-5e8b-8661-3405368916ab
level: low
tags: [attack.t1059.005]
logsource: {product: windows, category: process_creation}
detection:
  selection:
    - Image|endswith: ['\wscript.exe', '\cscript.exe']
      CommandLine|contains: [.vbs, .vbe, .wsf]
    - CommandLine|contains: 'vbscript:'
  condition: selection
falsepositives: [Logon scripts]
---
title: Runs a JScript file
id: d675aa95-8967-56d0-bfd0-eb420316bbae
level: low
tags: [attack.t1059.007]
logsource: {product: windows, category: process_creation}
detection:
  selection:
    Image|endswith: ['\wscript.exe', '\cscript.exe']
    CommandLine|re|i: '\.jse?\b|e:jscript'
  condition: selection
falsepositives: [Logon scripts]
---
title: Runs Python code given on the command line
id: c99c42d8-eed1-5e95-9712-5880169b2d7f
level: low
tags: [attack.t1059.006]
logsource: {category: process_creation}
detection:
  selection:
    Image|contains: ['\python', '/python']
    CommandLine|contains: ' -c '
  condition: selection
falsepositives: [Developers]
---
title: Runs Python
id: 10819e84-00ca-55f6-9d82-c62c6ea83026
level: informational
tags: [attack.t1059.006]
logsource: {product: windows, category: process_creation}
detection:
  selection:
    Image|endswith: ['\python.exe', '\python3.exe', '\pythonw.exe']
  condition: selection
---
title: Runs a Unix shell
id: 66fd5fe9-bc56-5eb8-9824-e8b4a11b2d0c
level: informational
tags: [attack.t1059.004]
logsource: {product: unix, category: process_creation}
detection:
  selection:
    Image|endswith: ['/sh', '/bash', '/dash', '/zsh', '/csh', '/tcsh', '/ksh']
  condition: selection
---
title: Pipes a download into a shell
id: 110e0dd8-90d7-5abd-aa86-051c86890da7
level: high
tags: [attack.t1059.004, attack.t1105]
logsource: {product: unix, category: process_creation}
detection:
  selection:
    CommandLine|contains: ['curl ', 'wget ']
    CommandLine|re|i: '(curl|wget) [^|;]*\|\s*(sudo )?(/\S+/)?(ba|da|z)?sh\b'
  condition: selection
falsepositives: [Installers and updates]
---
title: Runs from a folder that anyone can write
id: 0f1f368a-e893-5a2c-ad84-7d55ecaf3eb6
level: low
tags: [attack.t1204.002]
logsource: {product: unix, category: process_creation}
detection:
  selection:
    Image|startswith: ['/tmp/', '/var/tmp/', '/dev/shm/']
  condition: selection
falsepositives: [Installers and updates]
---
title: Is reported by the antivirus
id: f63a13ea-72c2-5eec-8709-dbc03f0c5559
level: high
tags: [attack.t1204]
logsource: {product: windows, service: windefend}
detection:
  selection:
    EventID: [1006, 1015, 1116, 1117]
  condition: selection
falsepositives: [Tools that administrators chose]
