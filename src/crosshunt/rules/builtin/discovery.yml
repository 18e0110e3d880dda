# A title completes "This process ...". After a change, run `python -m crosshunt.rules`.
title: Asks who is logged in
id: 36cc1621-f07c-50c0-b71f-697f54719d96
level: low
tags: [attack.t1033]
logsource: {category: process_creation}
detection:
  selection:
    Image|endswith: ['\whoami.exe', '\quser.exe', '\qwinsta.exe', '/whoami', '/id', '/who', '/w']
  condition: selection
falsepositives: [Administrators and their scripts]
---
title: Asks about the machine
id: b1ae99a6-2af3-57a7-90cc-b25738c1cbdb
level: low
tags: [attack.t1082]
logsource: {category: process_creation}
detection:
  selection:
    Image|endswith: ['\systeminfo.exe', '\hostname.exe', '/uname', '/hostname', '/hostnamectl', '/lsb_release']
  condition: selection
falsepositives: [Administrators and their scripts]
---
title: Asks about the network's set-up
id: c0283a20-4f1d-5ae2-8b27-13c022a611eb
level: low
tags: [attack.t1016]
logsource: {category: process_creation}
detection:
  selection:
    Image|endswith: ['\ipconfig.exe', '\arp.exe', '\route.exe', '\nbtstat.exe', '\getmac.exe', '/ifconfig', '/arp', '/route']
  condition: selection
falsepositives: [Administrators and their scripts]
---
title: Lists addresses or routes
id: 3037fee1-c618-5a13-b945-d8c82f537791
level: low
tags: [attack.t1016]
logsource: {product: unix, category: process_creation}
detection:
  selection:
    Image|endswith: ['/ip']
    CommandLine|re|i: '\s(a|addr|r|route|n|neigh)(\s|$)'
  condition: selection
falsepositives: [Administrators and their scripts]
---
title: Shows the firewall's or the network's settings
id: a2d6c2c3-c556-5d1f-a8b6-88f11c4bd0fd
level: low
tags: [attack.t1016]
logsource: {product: windows, category: process_creation}
detection:
  selection:
    Image|endswith: ['\netsh.exe']
    CommandLine|contains: ' show '
  condition: selection
falsepositives: [Administrators and their scripts]
---
title: Lists its neighbours on the network
id: e1a411a6-4ba0-5665-937a-6e3f2cf7c104
level: low
tags: [attack.t1018]
logsource: {category: process_creation}
detection:
  selection:
    Image|endswith: ['\arp.exe', '\nbtstat.exe', '/arp']
    CommandLine|re|i: '\s-[an]'
  condition: selection
falsepositives: [Administrators and their scripts]
---
title: Lists network connections
id: 8bfa04db-056d-5059-860b-abc00d815062
level: low
tags: [attack.t1049]
logsource: {category: process_creation}
detection:
  selection:
    Image|endswith: ['\netstat.exe', '/netstat', '/ss', '/sockstat']
  condition: selection
falsepositives: [Administrators and their scripts]
---
title: Lists sessions with other machines
id: 6ca40f43-7d9e-5c88-ae20-a7ed5e562c33
level: low
tags: [attack.t1049]
logsource: {product: windows, category: process_creation}
detection:
  selection:
    Image|endswith: ['\net.exe', '\net1.exe']
    CommandLine|re|i: '\s(sessions?|use)\s*$'
  condition: selection
falsepositives: [Administrators and their scripts]
---
title: Lists processes
id: 556d66ee-351b-56c5-8377-92998cd543a3
level: low
tags: [attack.t1057]
logsource: {category: process_creation}
detection:
  selection:
    Image|endswith: ['\tasklist.exe', '\qprocess.exe', '/ps']
  condition: selection
falsepositives: [Administrators and their scripts]
---
title: Lists services
id: 66532709-dfe6-5032-ad03-e2c40617cb2e
level: low
tags: [attack.t1007]
logsource: {product: windows, category: process_creation}
detection:
  selection:
    Image|endswith: ['\sc.exe', '\net.exe', '\net1.exe']
    CommandLine|re|i: '\s(query(ex)?(\s+(state|type)=.*)?|start)\s*$'
  condition: selection
falsepositives: [Administrators and their scripts]
---
title: Lists accounts
id: f4d33803-96ed-55a0-9e97-f3e5ad1763d7
level: low
tags: [attack.t1087.001]
logsource: {product: windows, category: process_creation}
detection:
  selection:
    Image|endswith: ['\net.exe', '\net1.exe']
    CommandLine|re|i: '\susers?(\s|$)'
  ordinary:
    CommandLine|contains: ['/add', '/do', '/del']
  condition: 'selection and not ordinary'
falsepositives: [Administrators and their scripts]
---
title: Lists the domain's accounts
id: 529bc17a-09b5-5dfe-8b65-c6b1dbbcdcfe
level: medium
tags: [attack.t1087.002]
logsource: {product: windows, category: process_creation}
detection:
  selection:
    Image|endswith: ['\net.exe', '\net1.exe']
    CommandLine|re|i: '\susers?\s.*/do'
  ordinary:
    CommandLine|contains: '/add'
  condition: 'selection and not ordinary'
falsepositives: [Administrators and their scripts]
---
title: Reads the list of accounts
id: a4432b24-1acf-5ea5-b79f-a31a336f0ada
level: low
tags: [attack.t1087.001]
logsource: {product: unix, category: process_creation}
detection:
  selection:
    Image|endswith: ['/cat', '/getent']
    CommandLine|re|i: '\s(/etc/)?passwd'
  condition: selection
falsepositives: [Administrators and their scripts]
---
title: Lists groups
id: 555f4a3b-b4c0-5063-8c4f-cc41287af71d
level: low
tags: [attack.t1069.001]
logsource: {product: windows, category: process_creation}
detection:
  selection:
    - Image|endswith: ['\net.exe', '\net1.exe']
      CommandLine|contains: ' localgroup'
    - Image|endswith: '\whoami.exe'
      CommandLine|contains: ['/groups', '/all', '/priv']
  ordinary:
    CommandLine|contains: '/add'
  condition: 'selection and not ordinary'
falsepositives: [Administrators and their scripts]
---
title: Lists the domain's groups
id: 97ab1f2a-9540-5c61-9b1e-0e1f6dba9c05
level: medium
tags: [attack.t1069.002]
logsource: {product: windows, category: process_creation}
detection:
  selection:
    Image|endswith: ['\net.exe', '\net1.exe']
    CommandLine|re|i: '\sgroups?(\s|$)'
  ordinary:
    CommandLine|contains: '/add'
  condition: 'selection and not ordinary'
falsepositives: [Administrators and their scripts]
---
title: Lists local accounts or groups from a script
id: d0d8fd04-b8c6-5f31-85ab-9282523511e8
level: low
tags: [attack.t1087.001, attack.t1069.001]
logsource: {product: windows, category: command}
detection:
  selection:
    Command|contains: [get-localuser, get-localgroup, win32_useraccount, 'useraccount get', 'useraccount list', netlocalgroupgetmembers]
  condition: selection
falsepositives: [Administrators and their scripts]
---
title: Searches the directory
id: a19be10b-3ef8-507f-9d18-1175ae1b4f88
level: medium
tags: [attack.t1087.002, attack.t1069.002, attack.t1018]
logsource: {product: windows, category: command}
detection:
  selection:
    Command|contains: [get-aduser, get-adgroup, get-adcomputer, get-domainuser, get-domaingroup, get-domaincomputer, adsisearcher, directorysearcher, dsquery, objectcategory=, samaccounttype=, ldifde, csvde]
  condition: selection
falsepositives: [Administrators and their scripts]
---
title: Runs a tool that maps the directory
id: f3ceab46-a0c9-5a79-afec-20dbb6b585fa
level: high
tags: [attack.t1087.002, attack.t1482]
logsource: {product: windows, category: command}
detection:
  selection:
    Command|contains: [sharphound, bloodhound, powerview, adfind, adrecon, -collectionmethod]
  condition: selection
falsepositives: [Authorised tests]
---
title: Reads the domain's administrators
id: 0f95697c-5219-5406-b0a3-87a15ba52a79
level: medium
tags: [attack.t1069.002, attack.t1087.002]
logsource: {product: windows, service: security}
detection:
  selection:
    EventID: 4661
    ObjectType: [SAM_GROUP, SAM_USER]
    ObjectName|endswith: ['-512', '-519', '-500']
  ordinary:
    SubjectUserName|endswith: $
  condition: 'selection and not ordinary'
falsepositives: [Management tools]
---
title: Lists the domain's trusts
id: 16f7fb80-2dfa-560b-82a9-ea58d43066a6
level: medium
tags: [attack.t1482]
logsource: {product: windows, category: command}
detection:
  selection:
    Command|contains: [domain_trusts, trusted_domains, get-adtrust, get-domaintrust, getalltrustrelationships]
  condition: selection
falsepositives: [Administrators and their scripts]
---
title: Lists other machines
id: 27c181ec-6106-5c56-acce-a0c8e1dcfaf5
level: low
tags: [attack.t1018]
logsource: {product: windows, category: process_creation}
detection:
  selection:
    Image|endswith: ['\net.exe', '\net1.exe', '\nltest.exe']
    CommandLine|re|i: '\sview\b|/(dclist|dsgetdc)'
  condition: selection
falsepositives: [Administrators and their scripts]
---
title: Lists shares
id: 3811b9b9-6811-5a1f-9f4b-6ab37e74b7b8
level: low
tags: [attack.t1135]
logsource: {product: windows, category: process_creation}
detection:
  selection:
    Image|endswith: ['\net.exe', '\net1.exe']
    CommandLine|re|i: '\s(share\s*$|view\s+\\\\)'
  condition: selection
falsepositives: [Administrators and their scripts]
---
title: Asks for the password policy
id: c67e908c-194f-5b04-ac80-35bdbd9b19fd
level: low
tags: [attack.t1201]
logsource: {product: windows, category: process_creation}
detection:
  selection:
    Image|endswith: ['\net.exe', '\net1.exe']
    CommandLine|contains: ' accounts'
  condition: selection
falsepositives: [Administrators and their scripts]
---
title: Lists Group Policies
id: acfee435-4246-5950-a92c-e6cf8cf7b7c9
level: low
tags: [attack.t1615]
logsource: {product: windows, category: process_creation}
detection:
  selection:
    Image|endswith: ['\gpresult.exe']
  condition: selection
falsepositives: [Administrators and their scripts]
---
title: Queries the registry
id: 1266e225-ae04-5961-8af2-64c9d2228c45
level: low
tags: [attack.t1012]
logsource: {product: windows, category: process_creation}
detection:
  selection:
    Image|endswith: ['\reg.exe']
    CommandLine|contains: ' query '
  condition: selection
falsepositives: [Administrators and their scripts]
---
title: Asks for the time
id: ab642b81-a54c-580c-9d90-09943591ec79
level: low
tags: [attack.t1124]
logsource: {product: windows, category: process_creation}
detection:
  selection:
    Image|endswith: ['\net.exe', '\net1.exe', '\w32tm.exe']
    CommandLine|re|i: '\stime\b|/tz'
  condition: selection
falsepositives: [Administrators and their scripts]
---
title: Looks for security products
id: f45dd771-35cb-5622-b384-acbfd0e77cfe
level: medium
tags: [attack.t1518.001]
logsource: {product: windows, category: command}
detection:
  selection:
    Command|contains: [antivirusproduct, securitycenter2, findstr]
    Command|re|i: antivirusproduct|securitycenter2|findstr.*(defender|virus|sysmon|cylance|falcon|sentinel)
  condition: selection
falsepositives: [Management tools]
---
title: Lists installed software
id: 382c45a0-fe70-5296-8c78-3c2b46a51c54
level: low
tags: [attack.t1518]
logsource: {product: windows, category: command}
detection:
  selection:
    Command|contains: ['currentversion\uninstall', 'product get', 'qfe ']
  condition: selection
falsepositives: [Management tools]
---
title: Lists files in many folders
id: 7d93a659-9faa-5271-988a-55718804ad10
level: informational
tags: [attack.t1083]
logsource: {product: windows, category: process_creation}
detection:
  selection:
    Image|endswith: ['\cmd.exe', '\tree.exe', '\where.exe']
    CommandLine|re|i: '\bdir\s.*/s|\btree\b|\s/r\s'
  condition: selection
falsepositives: [Administrators and their scripts]
---
title: Is a port scanner
id: b6421662-f160-5968-8095-9d06f7f24ec7
level: medium
tags: [attack.t1046]
logsource: {category: process_creation}
detection:
  selection:
    Image|endswith: ['\nmap.exe', '\masscan.exe', '/nmap', '/masscan']
  condition: selection
falsepositives: [Administrators and their scripts]
